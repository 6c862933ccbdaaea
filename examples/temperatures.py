"""A year of daily temperatures and its moving averages.

Pass a CSV file whose first column is the day and whose last is the temperature, or get simulated data.
"""

import sys

import jax
import numpy as np
import pandas as pd

import jts

if len(sys.argv) > 1:
    temperature = pd.read_csv(sys.argv[1], index_col=0).iloc[:, -1]
else:
    weather = jts.AR(1).simulate(jax.random.key(0), jts.AR(1).params(ar=0.7, sigma2=5), 365)
    season = 12 - 14 * np.cos(2 * np.pi * (np.arange(365) - 15) / 365)
    temperature = pd.Series(season + weather, pd.date_range("2017-01-01", periods=365), name="daily")

monthly = jts.sma(temperature, 30)
smoothers = {
    "mean": pd.Series(temperature.mean(), monthly.index),
    "SMA, 30 days": monthly,
    "WMA, 30 days": jts.wma(temperature, 30),
    **{f"EWMA, decay {decay}": jts.ewma(temperature, decay=decay) for decay in (0.5, 0.9, 0.99)},
}
print(pd.DataFrame(smoothers).tail().round(2).to_string())
jts.plot.series(temperature, smoothers).figure.savefig("temperatures.png")
