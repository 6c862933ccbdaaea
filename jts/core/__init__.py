"""What all models share: the protocols, the engine, fits and forecasts."""
