"""Other libraries' ARIMA fits, and one independent likelihood that scores everyone's coefficients."""

import numpy as np
from scipy import linalg, signal

from benchmarks.harness import Peer


def _counts(model):
    return [model.order[0], model.order[2], model.seasonal_order[0], model.seasonal_order[2]]


def dense_log_likelihood(model, coefficients, y):
    """From the full covariance of the differences, at the best mean and variance."""
    period = model.seasonal_order[3]
    for lag in [1] * model.order[1] + [period] * model.seasonal_order[1]:
        y = y[lag:] - y[:-lag]
    ar, ma, seasonal_ar, seasonal_ma, _ = np.split(np.asarray(coefficients, float), np.cumsum(_counts(model)))

    def expand(ordinary, seasonal):
        spread = np.zeros(len(seasonal) * period + 1)
        spread[:: max(period, 1)] = [1, *seasonal]
        return np.convolve([1, *ordinary], spread)

    ar, ma = expand(-ar, -seasonal_ar), expand(ma, seasonal_ma)
    size = max(len(ar), len(ma))
    ar, ma = (np.pad(x, (0, size - len(x))) for x in (ar, ma))
    moments = linalg.hankel(ma) @ signal.lfilter(ma, ar, np.eye(size)[0])
    system = np.zeros((size, size))
    np.add.at(
        system,
        (np.arange(size)[:, None], abs(np.arange(size)[:, None] - np.arange(size))),
        np.tile(ar, (size, 1)),
    )
    try:
        head = np.convolve(ar, np.linalg.solve(system, moments))[:size]
        gamma = signal.lfilter([1], ar, np.pad(head, (0, len(y))))[: len(y)]
        seen = ~np.isnan(y)
        root = np.linalg.cholesky(linalg.toeplitz(gamma)[np.ix_(seen, seen)])
    except np.linalg.LinAlgError:
        return -np.inf
    errors, ones = linalg.solve_triangular(
        root, np.c_[y[seen], np.ones(seen.sum())], lower=True, check_finite=False
    ).T
    errors = errors - ones * (ones @ errors) / (ones @ ones) * (model.trend == "c")
    return np.nan_to_num(
        -len(errors) / 2 * (np.log(2 * np.pi * np.mean(errors**2)) + 1) - np.log(np.diag(root)).sum(),
        nan=-np.inf,
    )


def coefficients_of(fit):
    params = fit.params
    return np.atleast_2d(np.concatenate([params.ar, params.ma, params.seasonal_ar, params.seasonal_ma], -1))


def scores(model, coefficients, panel):
    return np.array([dense_log_likelihood(model, *each) for each in zip(coefficients, panel)])


def by_rustima(model, panel, exog=None):
    import rustima

    series = [y - y.mean() * (model.trend == "c") for y in panel]
    options = {} if exog is None else {"exog_list": [exog] * len(series)}
    fits = rustima.sarimax_batch_fit(
        series, model.order, model.seasonal_order, concentrate_scale=True, simple_differencing=True, **options
    )
    return [fit.get("params", np.zeros(sum(_counts(model)))) for fit in fits]


def by_statsmodels(model, panel):
    from statsmodels.tsa.statespace.sarimax import SARIMAX

    def fit(y):
        y = y - np.nanmean(y) * (model.trend == "c")
        options = dict(concentrate_scale=True, simple_differencing=not np.isnan(y).any())
        try:
            return SARIMAX(y, order=model.order, seasonal_order=model.seasonal_order, **options).fit(
                disp=0, return_params=True
            )
        except np.linalg.LinAlgError:
            return np.zeros(sum(_counts(model)))

    return [fit(y) for y in panel]


def by_statsforecast(model, panel):
    from statsforecast.models import ARIMA

    *seasonal, period = model.seasonal_order
    peer = ARIMA(model.order, max(period, 1), tuple(seasonal), include_mean=model.trend == "c")
    return [list(peer.fit(y).model_["coef"].values()) for y in panel]


def peers(model, panel, **counts):
    """A peer for each keyword, which says how many series it gets. rustima uses every core itself."""

    def shortfalls(fit, theirs):
        if len(panel[0]) > 2000:
            return ""
        gaps = scores(model, coefficients_of(fit)[: len(theirs)], panel[:200]) - scores(
            model, theirs, panel[:200]
        )
        return f"over 0.01 short, of {len(gaps)}: jts {(gaps < -0.01).sum()}, peer {(gaps > 0.01).sum()}"

    ways = {"rustima": by_rustima, "statsmodels": by_statsmodels, "statsforecast": by_statsforecast}
    return [
        Peer(
            name,
            lambda name=name, n=n: ways[name](model, panel[:n]),
            min(n / len(panel), 1),
            shortfalls,
            name != "rustima",
        )
        for name, n in counts.items()
    ]
