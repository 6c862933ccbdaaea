"""Numerical kernels and every choice that depends on the platform. They import only JAX."""
