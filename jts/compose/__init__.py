"""What works with any forecaster."""
