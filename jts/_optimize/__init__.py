"""The driver of searches, the optax step, statuses and implicit gradients. Nothing here knows a model."""
