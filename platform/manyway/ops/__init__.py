"""Kernels: each fast one has a plain twin."""
