"""Models that are written as one step of a recursion, and what gives them all that the others have."""
