"""The ops of cached decoding: fused kernels for the CPU, and their plain twins in torch."""
