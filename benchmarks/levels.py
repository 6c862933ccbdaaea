"""Size and power of every test at the 5% level, with default arguments, by simulation."""

import warnings
import zlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from scipy.signal import lfilter

import jts
from jts import stats

SEED = 2027  # Neither the surfaces nor any constant was chosen on it.
LEVEL, RANGE = 0.05, (2.5, 8)
MISSING = 0.3
LENGTHS = (30, 100, 300)
BURN_IN = 50


class Case(NamedTuple):
    """A test, and the data under its null and under an alternative, as functions of (rng, shape)."""

    label: str
    rejects: Callable
    null: Callable
    alternative: Callable | None
    k: int = 1
    lengths: tuple[int, ...] = LENGTHS


def autoregression(slope):
    def draw(rng, shape):
        shocks = rng.standard_normal((shape[0], shape[1] + BURN_IN, shape[2]))
        return lfilter([1], [1, -slope], shocks, axis=1)[:, BURN_IN:]

    return draw


noise = autoregression(0)


def walks(drift=0.0, slope=0.0, curvature=0.0):
    def draw(rng, shape):
        return (autoregression(slope)(rng, shape) + drift + curvature * np.arange(shape[1])[:, None]).cumsum(
            1
        )

    return draw


def reverting_steps(rng, shape):
    return lfilter([1, -0.5], [1, -1], rng.standard_normal(shape), axis=1)


def trending(rng, shape):
    return autoregression(0.5)(rng, shape) + 0.5 * np.arange(shape[1])[:, None]


def cointegrated(trends):
    """The first variable follows the second, with an AR(1) error."""

    def draw(rng, shape):
        y = trends(rng, shape)
        y[..., 0] = y[..., 1] + autoregression(0.5)(rng, shape)[..., 0]
        return y

    return draw


def first_drifts(rng, shape):
    return walks(0.5 * (np.arange(shape[2]) == 0))(rng, shape)


def heavy_tails(rng, shape):
    return rng.standard_t(4, shape)


def led(lag):
    """The second variable takes in half of the first, `lag` steps later."""

    def draw(rng, shape):
        y = noise(rng, shape)
        y[:, lag:, 1] += 0.5 * y[:, : shape[1] - lag, 0]
        return y

    return draw


def echoing(rng, shape, lag=2):
    return lfilter([1], [1, *[0] * (lag - 1), -0.4], rng.standard_normal(shape), axis=1)


def below_level(pvalues):
    return np.where(np.isnan(pvalues), np.nan, pvalues < LEVEL)


def of_series(test, *arguments, **options):
    return lambda y: below_level(test(y[..., 0], *arguments, **options, time_axis=1).pvalue)


def of_arima(model, test):
    return lambda y: below_level(getattr(model.fit(y[..., 0], time_axis=1), test)().pvalue)


def of_system(model, test, *arguments):
    return lambda y: below_level(getattr(model.fit(y), test)(*arguments).pvalue)


def engle_granger(y):
    def test(one):
        return stats.engle_granger(one[:, 0], one[:, 1:]).pvalue

    if y.shape[2] == 2:
        return below_level(stats.engle_granger(y[..., 0], y[..., 1], time_axis=1).pvalue)
    with jax.enable_x64(True):
        return below_level(np.asarray(jax.vmap(test)(y)))


def johansen(test, rank=0, **options):
    return lambda y: below_level(getattr(stats.johansen(y, **options), f"{test}_pvalue")[:, rank])


def outside_band(name, first):
    def rejects(y):
        result = stats.correlogram(y[..., 0], 5, time_axis=1)
        return (np.abs(getattr(result, name)) > getattr(result, f"{name}_band"))[:, first:].mean(1)

    return rejects


def outside_cross_band(y):
    values, bands = stats.cross_correlation(y, 5), stats.cross_correlation_band(y, 5)
    return (np.abs(values) > bands)[:, :, 1, 0].mean(1)


def of_rank(label, null, k, rank=0, lengths=LENGTHS, **options):
    alternative = None if rank else cointegrated(null)
    return [
        Case(f"{test}, {label}", johansen(test, rank, **options), null, alternative, k, lengths)
        for test in ("trace", "max_eigen")
    ]


def of_systems(test, alternative, *arguments, null=noise):
    sizes = [(2, 1, LENGTHS), (10, 1, LENGTHS), (20, 2, (100, 300))]
    return [
        Case(f"VAR({p}), k = {k}", of_system(jts.VAR(p), test, *arguments), null, alternative, k, lengths)
        for k, p, lengths in sizes
    ]


MODERATE = autoregression(0.5)
# The data that each of Johansen's other cases is meant for.
TRENDS = {
    "none": walks(),
    "restricted_constant": walks(),
    "constant": walks(1),
    "trend": walks(curvature=0.2),
}
CASES = {
    "adf": [
        Case("random walk", of_series(stats.adf), walks(), MODERATE),
        Case("drift 0.1", of_series(stats.adf), walks(0.1), None),
        Case("drift 0.5", of_series(stats.adf), walks(0.5), trending),
        Case("AR(1) steps", of_series(stats.adf), walks(slope=0.5), None),
        Case("MA(1) steps of -0.5", of_series(stats.adf), reverting_steps, None),
    ],
    "kpss": [
        Case("white noise", of_series(stats.kpss), noise, walks()),
        Case("AR(1)", of_series(stats.kpss), MODERATE, None),
        Case("AR(1) of slope 0.8", of_series(stats.kpss), autoregression(0.8), None),
        Case('"ct", AR(1) on a line', of_series(stats.kpss, "ct"), trending, walks(0.5)),
    ],
    "engle_granger": [
        Case("pair", engle_granger, walks(), cointegrated(walks()), 2),
        Case("both drift", engle_granger, walks(0.5), cointegrated(walks(0.5)), 2),
        Case("only y drifts", engle_granger, first_drifts, None, 2),
        Case("k = 6", engle_granger, walks(), cointegrated(walks()), 6),
    ],
    "johansen": [
        *of_rank("k = 2", walks(), 2),
        *of_rank("k = 2, drift", walks(0.5), 2),
        *of_rank("k = 2, rank 1", cointegrated(walks()), 2, rank=1),
        *of_rank("k = 10", walks(), 10, lengths=(100, 300)),
        *of_rank("k = 10, AR(1) steps", walks(slope=0.5), 10, lengths=(100, 300)),
        *of_rank("k = 20, drift", walks(0.5), 20, lengths=(100, 300)),
    ],
    "johansen, k = 3": [x for case in TRENDS for x in of_rank(case, TRENDS[case], 3, deterministic=case)],
    "granger": [
        *of_systems("granger", led(1), 0),
        Case("VAR(1), k = 10, AR(1)", of_system(jts.VAR(1), "granger", 0), MODERATE, None, 10),
        Case("VAR(1), k = 2, random walks", of_system(jts.VAR(1), "granger", 0), walks(), None, 2),
    ],
    "instantaneous_causality": of_systems("instantaneous_causality", led(0), 0),
    "whiteness": [
        *of_systems("whiteness", partial(echoing, lag=3), null=MODERATE),
        Case("VECM, k = 3", of_system(jts.VECM(), "whiteness"), cointegrated(walks()), None, 3),
    ],
    "normality": of_systems("normality", heavy_tails),
    "ljung_box": [
        Case("10 lags", of_series(stats.ljung_box, 10), noise, MODERATE),
        Case("24 lags", of_series(stats.ljung_box, 24), noise, MODERATE),
        Case("of an AR(1) fit", of_arima(jts.AR(1), "ljung_box"), MODERATE, echoing),
    ],
    "jarque_bera": [
        Case("white noise", of_series(stats.jarque_bera), noise, heavy_tails),
        Case("of an AR(1) fit", of_arima(jts.AR(1), "jarque_bera"), MODERATE, heavy_tails),
    ],
    "bands": [
        Case("acf, lags 1 to 5", outside_band("acf", 1), noise, None),
        Case("pacf, lags 1 to 5", outside_band("pacf", 1), noise, None),
        Case("pacf of an AR(1), lags 2 to 5", outside_band("pacf", 2), autoregression(0.8), None),
        Case("cross-correlation, lags 0 to 5", outside_cross_band, noise, None, 2),
    ],
}


def rate(case, draw, rng, length, missing):
    """The percentage of rejections among the samples that allow a test, or None if most do not."""
    count = 4000 if case.k < 10 else 2000
    y = draw(rng, (count if draw is case.null else count // 4, length, case.k))
    y[rng.random(y.shape[:2]) < missing] = np.nan
    # Padding gives all lengths one compiled program.
    rejected = case.rejects(np.pad(y, [(0, 0), (max(LENGTHS) - length, 0), (0, 0)], constant_values=np.nan))
    return 100 * np.nanmean(rejected) if np.isnan(rejected).mean() < 0.5 else None


def cell(case, rng, length, missing):
    size = rate(case, case.null, rng, length, missing) if length in case.lengths else None
    if size is None:
        return ""
    text = f"{size:.1f}" if RANGE[0] <= round(size, 1) <= RANGE[1] else f"**{size:.1f}**"
    power = case.alternative and rate(case, case.alternative, rng, length, missing)
    return text if power is None else f"{text} ({power:.0f})"


def rows(name, seed=SEED):
    warnings.simplefilter("ignore", jts.FitWarning)
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    columns = {f"{n}{', gaps' if share else ''}": (n, share) for share in (0, MISSING) for n in LENGTHS}
    return [
        {"test": name, "case": case.label, **{key: cell(case, rng, *at) for key, at in columns.items()}}
        for case in CASES[name]
    ]
