"""Corpora, cleaning, mixture and packing."""
