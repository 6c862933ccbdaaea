"""Descriptive statistics and tests, each for one series."""
