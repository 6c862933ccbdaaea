"""`python -m jts`: fits and forecasts 10,000 simulated series, on the CPU and on a GPU if there is one."""

import time
from typing import Any

import jax
import numpy as np

import jts


def main(count: int = 10_000, length: int = 1000, horizon: int = 12) -> None:
    model = jts.ARMA(2, 1)
    first, second, ma = np.random.default_rng(0).uniform(-0.9, 0.9, (3, count, 1))
    truth = model.params(ar=np.hstack([first * (1 - second), second]), ma=ma, mean=10.0)
    panel = model.simulate(jax.random.key(0), truth, length + horizon)
    past, future = panel[:, :length], panel[:, length:]
    print(f"Simulated {count:,} series of length {length:,}, each from an ARMA(2,1) process of its own.\n")

    def work(y: Any) -> tuple[jts.ARIMAFit, jts.Forecast, float]:
        start = time.perf_counter()
        fits = model.fit(y, time_axis=1)
        return fits, jax.block_until_ready(fits.forecast(horizon)), time.perf_counter() - start

    def report(where: str, first_time: float, y: Any) -> None:
        print(f"On {where}, that took {first_time:.1f} s with compilation, and {work(y)[2]:.2f} s again.")

    fits, forecast, elapsed = work(past)
    lower, upper = forecast.interval(0.95)
    print(fits.summary())
    print(f"\nFirst series, next three points: {forecast.mean[0, :3].round(2)}")
    print(f"The 95% intervals cover {np.mean((lower < future) & (future < upper)):.1%} of what followed.")
    report("the CPU", elapsed, past)
    if jax.default_backend() != "cpu":
        with jax.enable_x64(True):
            on_device = jax.device_put(past)
            report(jax.devices()[0].device_kind, work(on_device)[2], on_device)


if __name__ == "__main__":
    main()
