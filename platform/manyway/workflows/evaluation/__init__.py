"""What `evaluate` and `compare` read: systems of each kind, test sets, and training data."""
