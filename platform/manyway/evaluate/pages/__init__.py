"""Self-contained HTML pages in one style."""
