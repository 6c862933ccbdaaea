"""Axes, dtypes, pandas, chunks, threads and devices. Nothing here knows a model."""
