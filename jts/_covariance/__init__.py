"""Factors, draws and parameterisations of covariance matrices."""
