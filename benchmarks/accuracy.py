"""Forecast accuracy on competition panels, beside statsforecast's and the published figures of other models.

M4's hourly series and the car parts are scored if BENCHMARK_DATA names a folder with them:
`m4_hourly_train.csv` and `m4_hourly_test.csv` from the repository Mcompetitions/M4-methods, and
`carparts.csv`, with a row for each month, from the R package expsmooth.
"""

import os
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import gmean

import jts
from benchmarks import data

PERIODS = {"monthly": 12, "quarterly": 4, "yearly": 1}
PANELS = [(x, y) for x in ("M1", "M3", "Tourism") for y in PERIODS if (x, y) != ("Tourism", "yearly")]
DECILES = np.arange(1, 10) / 10
PROBABILITIES = [0.025, *DECILES, 0.975]
# MASE and WQL on the same splits, from the Chronos zero-shot results of autogluon/fev. They were not rerun.
PUBLISHED = {"TiRex": (0.821, 0.652), "Chronos-Bolt base": (0.887, 0.704)}
# Seasonal naive's WQL in those results, in the order of PANELS. It depends on how its intervals are made.
NAIVE_WQL = 0.1915, 0.1495, 0.2093, 0.1485, 0.1013, 0.1665, 0.1042, 0.1194


def by_jts(name, panel, period, horizon):
    """The mean, and the quantiles at `PROBABILITIES` along a last axis."""
    model = (
        jts.AutoForecast(period, horizon=horizon) if name == "AutoForecast" else getattr(jts, name)(period)
    )
    forecast = model.fit(panel, time_axis=-1).forecast(horizon)
    return forecast.mean, np.stack([forecast.quantile(p) for p in PROBABILITIES], -1)


def by_statsforecast(name, panel, period, horizon):
    from statsforecast import StatsForecast, models

    model = getattr(models, name)(season_length=period, alias="y")
    table = StatsForecast([model], freq=1, n_jobs=-1).forecast(
        horizon, data.long(panel), level=[20, 40, 60, 80, 95]
    )
    columns = (
        [f"y-lo-{x}" for x in (95, 80, 60, 40, 20)] + ["y"] + [f"y-hi-{x}" for x in (20, 40, 60, 80, 95)]
    )
    quantiles = table[columns].to_numpy().reshape(len(panel), horizon, -1)
    return quantiles[..., 5], quantiles


def scores(panel, actual, period, quantiles):
    """MASE of the median, WQL, and the share inside the 95% interval. They use nothing of jts."""
    naive = np.array([np.nanmean(np.abs(y[period:] - y[:-period])) for y in panel])
    errors = actual[..., None] - quantiles[..., 1:-1]
    return (
        np.mean(np.abs(errors[..., 4]).mean(1) / naive),
        2 * np.maximum(DECILES * errors, (DECILES - 1) * errors).mean() / np.abs(actual).mean(),
        np.mean((quantiles[..., 0] <= actual) & (actual <= quantiles[..., -1])),
    )


def competitions(forecaster):
    table = {}
    for (source, frequency), naive_wql in zip(PANELS, NAIVE_WQL):
        (panel, actual), period = data.competition(source, frequency), PERIODS[frequency]
        repeated = np.array([np.resize(y[-period:], actual.shape[1]) for y in panel])
        naive_mase = scores(panel, actual, period, repeated[..., None].repeat(len(PROBABILITIES), -1))[0]
        mase, wql, covered = scores(panel, actual, period, forecaster(panel, period, actual.shape[1])[1])
        table[f"{source} {frequency}"] = mase / naive_mase, wql / naive_wql, covered, abs(covered - 0.95)
    mase, wql, covered, miss = np.transpose(list(table.values()))
    yield {
        "data": "eight panels",
        "MASE": round(gmean(mase), 3),
        "WQL": round(gmean(wql), 3),
        "95% covers": f"{covered.min():.1%} to {covered.max():.1%}",
        "mean miss": round(100 * miss.mean(), 1),
    }
    if forecaster.args == ("AutoForecast",):
        for name, (mase, wql, covered, _) in table.items():
            yield {"data": name, "MASE": round(mase, 3), "WQL": round(wql, 3), "95% covers": f"{covered:.1%}"}


def hourly():
    train, actual = (read(f"m4_hourly_{part}.csv") for part in ("train", "test"))
    panel = [y[~np.isnan(y)] for y in train]
    mase, _, covered = scores(panel, actual, 24, by_jts("AutoForecast", panel, (24, 168), 48)[1])
    yield {"data": "M4 hourly", "plain MASE": round(mase, 3), "95% covers": f"{covered:.1%}"}


def car_parts(forecast_means):
    sales = read("carparts.csv").T
    sales = sales[~np.isnan(sales).any(1) & (sales[:, :-12].std(1) > 0)]
    past, actual = sales[:, :-12], sales[:, -12:]
    means = forecast_means(list(past))
    rmsse = np.sqrt(((actual - means) ** 2).mean(1) / (np.diff(past) ** 2).mean(1)).mean()
    yield {"data": "car parts", "RMSSE": round(rmsse, 3), "negative": int((means < 0).sum())}


def by_imapa(panel):
    from statsforecast.models import IMAPA

    return np.array([IMAPA().forecast(y, 12)["mean"] for y in panel])


def read(name):
    import pandas as pd

    return pd.read_csv(Path(os.environ["BENCHMARK_DATA"], name), index_col=0).to_numpy(float)


def published(mase, wql):
    yield {"data": "eight panels", "MASE": mase, "WQL": wql}


CASES = {
    **{
        f"{library} {name}": partial(competitions, partial(function, name))
        for library, function, names in [
            ("jts", by_jts, ["AutoForecast", "AutoETS", "Theta", "AutoARIMA"]),
            ("statsforecast", by_statsforecast, ["AutoETS", "DynamicOptimizedTheta"]),
        ]
        for name in names
    },
    **{f"{name}, as published": partial(published, *figures) for name, figures in PUBLISHED.items()},
}
if "BENCHMARK_DATA" in os.environ:
    CASES |= {
        "jts AutoForecast, hourly": hourly,
        "jts AutoForecast, sparse": partial(
            car_parts, lambda panel: by_jts("AutoForecast", panel, 12, 12)[0]
        ),
        "statsforecast IMAPA, sparse": partial(car_parts, by_imapa),
    }


def rows(name):
    warnings.simplefilter("ignore")
    return [{"forecaster": name, **row} for row in CASES[name]()]
