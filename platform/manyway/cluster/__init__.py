"""Placing and scaling work: the only package that imports Ray."""
