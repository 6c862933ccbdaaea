"""Descriptive statistics and tests. All of them skip missing points."""
