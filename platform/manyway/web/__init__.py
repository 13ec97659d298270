"""HTTP over any translator. No torch."""
