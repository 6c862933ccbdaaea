"""AutoARIMA beside statsforecast's, each from a cold start on every core."""

import warnings

import numpy as np

import jts
from benchmarks import data
from benchmarks.harness import once

PANELS = [
    ("M3", "monthly", 12),
    ("M3", "quarterly", 4),
    ("M3", "yearly", 1),
    ("Tourism", "quarterly", 4),
    ("Tourism", "yearly", 1),
    ("M1", "quarterly", 4),
]


def by_jts(panel, period, horizon):
    forecast = jts.AutoARIMA(period).fit(panel).forecast(horizon)
    return forecast.mean, *forecast.interval(0.95)


def by_statsforecast(panel, period, horizon):
    from statsforecast import StatsForecast
    from statsforecast.models import AutoARIMA

    table = StatsForecast([AutoARIMA(season_length=period)], freq=1, n_jobs=-1).forecast(
        df=data.long(panel), h=horizon, level=[95]
    )
    return [
        table[f"AutoARIMA{suffix}"].to_numpy().reshape(-1, horizon) for suffix in ("", "-lo-95", "-hi-95")
    ]


CASES = {
    f"{source} {frequency}, {library}": (source, frequency, period, function)
    for source, frequency, period in PANELS
    for library, function in [("jts", by_jts), ("statsforecast", by_statsforecast)]
}


def rows(name):
    source, frequency, period, function = CASES[name]
    panel, actual = data.competition(source, frequency)
    warnings.simplefilter("ignore")
    seconds, (mean, lower, upper) = once(lambda: function(panel, period, actual.shape[1]))
    naive = np.array([np.abs(y[period:] - y[:-period]).mean() for y in panel])
    errors = np.abs(actual - mean)
    scores = {
        "seconds": seconds,
        "MASE": np.mean(errors.mean(1) / naive),
        "sMAPE": np.mean(200 * errors / (np.abs(actual) + np.abs(mean))),
        "95% coverage": np.mean((lower <= actual) & (actual <= upper)),
    }
    return [{"case": name, **{key: round(float(value), 3) for key, value in scores.items()}}]
