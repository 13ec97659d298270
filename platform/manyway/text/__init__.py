"""Vocabulary, codec, sentences and language detection. No torch."""
