"""Vector autoregressions, with moving averages or with error correction."""
