"""The optax loop, statuses and implicit gradients. Nothing here knows a model."""
