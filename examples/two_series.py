"""A VAR for two related series, and then a cointegrated pair.

Pass a CSV file with the time and then two columns, such as hourly PM10 and PM2.5, or get simulated data.
"""

import sys

import jax
import numpy as np
import pandas as pd

import jts

if len(sys.argv) > 1:
    air = pd.read_csv(sys.argv[1], index_col=0).iloc[:, :2]
else:
    ar = [[[0.9, 0.3], [0.1, 1.0]], [[-0.1, -0.15], [-0.05, -0.15]]]
    truth = jts.VAR(2).params(ar=ar, intercept=[9, 5], cov=[[120, 60], [60, 70]])
    hours = pd.date_range("2016-10-01", periods=2000, freq="h")
    air = pd.DataFrame(jts.VAR(2).simulate(jax.random.key(0), truth, 2000), hours, ["PM10", "PM2.5"])

orders = jts.var.select_order(air, max_lags=30)
fit = jts.VAR(orders.bic).fit(air)
print(f"{orders}\n\n{fit.summary()}\n")
print(f"Does {air.columns[1]} help to predict {air.columns[0]}? {fit.granger(air.columns[1])}\n")
jts.plot.cross_correlation(fit)[0, 0].figure.savefig("two_series_residuals.png")
jts.plot.forecast(fit.forecast(100), air.tail(300))[0].figure.savefig("two_series_forecast.png")

steps, noise = np.random.default_rng(0).normal(size=(2, 500))
pair = pd.DataFrame({"x": steps.cumsum(), "y": steps.cumsum() + noise})
test = jts.stats.johansen(pair)
print(f"Engle-Granger p-value: {jts.stats.engle_granger(pair.y, pair.x).pvalue:.2g}")
print(f"Johansen rank: {test.rank()}\n{jts.VECM(rank=test.rank()).fit(pair).params.beta.round(2)}")
