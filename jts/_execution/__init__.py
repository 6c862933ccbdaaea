"""Runs a function of one series on a batch, in the library and precision of the data."""
