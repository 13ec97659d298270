"""The DeepL API: everything under /v2, and the glossaries of /v3."""
