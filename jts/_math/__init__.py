"""The mathematics, written for one series. Batching, dtypes and labels live in the boundary."""
