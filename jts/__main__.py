"""`python -m jts`: fits and forecasts 10,000 simulated series."""

import time

import jax
import numpy as np

import jts


def main(count: int = 10_000, length: int = 1000, horizon: int = 12) -> None:
    model = jts.ARMA(2, 1)
    truth = model.params(ar=[0.5, -0.3], ma=[0.4], mean=10.0, sigma2=1.0)
    panel = model.simulate(jax.random.key(0), truth, length + horizon, shape=count)
    past, future = panel[:, :length], panel[:, length:]
    print(f"Simulated {count:,} series of length {length:,} from {truth}\n")

    start = time.perf_counter()
    fits = model.fit(past, time_axis=1)
    forecast = fits.forecast(horizon)
    elapsed = time.perf_counter() - start

    lower, upper = forecast.interval(0.95)
    print(fits.summary())
    print(f"\nFirst series, next three points: {forecast.mean[0, :3].round(2)}")
    print(f"The 95% intervals cover {np.mean((lower < future) & (future < upper)):.1%} of what followed.")
    print(f"Fitting and forecasting took {elapsed:.1f} s on {jax.default_backend()}, compilation included.")


if __name__ == "__main__":
    main()
