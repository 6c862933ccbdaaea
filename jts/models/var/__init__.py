"""Vector autoregressions, with moving averages or error correction."""
