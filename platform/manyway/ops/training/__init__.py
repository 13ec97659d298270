"""Ops with gradients: the loss, and fused CPU forms of `ops.plain`."""
