"""Exponential smoothing as a state-space model."""
