"""Timings of jts beside its peers: run `python -m benchmarks --help`."""
