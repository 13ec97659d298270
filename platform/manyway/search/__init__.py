"""The one search step."""
