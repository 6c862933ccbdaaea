"""Regressions with seasonal ARIMA errors."""
