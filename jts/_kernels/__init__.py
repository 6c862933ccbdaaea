"""Numerical kernels: filters, polynomials and small linear algebra. They import only JAX and the backend."""
