"""Networks: weights and arithmetic, no request state."""
