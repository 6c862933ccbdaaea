"""Moving averages, exponentially weighted moments and linear filters."""
