"""Everything between a user's text and an engine's sentences. No torch."""
