"""How often 95% intervals and bands cover the truth, on short samples from the model that is fitted."""

import warnings
from functools import partial

import jax
import numpy as np
from scipy.signal import lfilter

import jts

LENGTHS, STEPS, BURN_IN = (24, 48, 96), 12, 200
DIFFERENCE, SEASONAL = [1, -1], [1, *[0] * 11, -1]
SHOCKS = np.linalg.cholesky(0.5 * np.eye(4) + 0.5)
ERROR_CORRECTION = np.eye(4) - np.outer([0.25, -0.15, 0.1, 0], [1, -1, 0, 0])


def arima(ar, ma, rng, length, count=4000):
    return lfilter(ma, ar, rng.normal(size=(count, BURN_IN + length)))[:, BURN_IN:]


def var(transition, rng, length, count=2000):
    y = rng.normal(size=(count, BURN_IN + length, 4)) @ SHOCKS.T
    for t in range(1, y.shape[1]):
        y[:, t] += y[:, t - 1] @ transition.T
    return y[:, BURN_IN:]


FORECASTS = {
    "random walk with drift": (jts.ARIMA((0, 1, 0), trend="t"), partial(arima, DIFFERENCE, [1])),
    "AR(1), 0.5": (jts.AR(1), partial(arima, [1, -0.5], [1])),
    "AR(1), 0.95": (jts.AR(1), partial(arima, [1, -0.95], [1])),
    "ARMA(2,1)": (jts.ARMA(2, 1), partial(arima, [1, -0.5, 0.3], [1, 0.4])),
    "ARIMA(0,1,1), -0.5": (jts.ARIMA((0, 1, 1)), partial(arima, DIFFERENCE, [1, -0.5])),
    "the same with drift": (jts.ARIMA((0, 1, 1), trend="t"), partial(arima, DIFFERENCE, [1, -0.5])),
    "airline": (
        jts.ARIMA((0, 1, 1), (0, 1, 1, 12)),
        partial(arima, np.convolve(DIFFERENCE, SEASONAL), np.convolve([1, -0.3], [1, *[0] * 11, -0.5])),
    ),
    "VAR(2), 0.6": (jts.VAR(2), partial(var, 0.6 * np.eye(4))),
    "VAR(2) in levels, cointegrated": (jts.VAR(2), partial(var, ERROR_CORRECTION)),
    "VECM": (jts.VECM(), partial(var, ERROR_CORRECTION)),
}
BANDS = {"bands of a VAR(2), 0.6": 0.6, "bands of a VAR(2), 0.95": 0.95}
CASES = [*FORECASTS, *BANDS]


def percentages(inside, steps):
    return " / ".join(f"{100 * inside[:, step].mean():.0f}" for step in steps)


def of_forecasts(model, draw, rng, length):
    y = draw(rng, length + STEPS)
    fits = model.fit(y[:, :length], **{"time_axis": 1} if y.ndim == 2 else {})
    cells = []
    for uncertain in True, False:
        lower, upper = fits.forecast(STEPS, parameter_uncertainty=uncertain).interval(0.95)
        cells.append(percentages((lower <= y[:, length:]) & (y[:, length:] <= upper), (0, STEPS - 1)))
    return "{} ({})".format(*cells)


def of_bands(persistence, rng, length):
    fits = jts.VAR(2).fit(var(persistence * np.eye(4), rng, length, 200))
    lower, upper = fits.irf_bands(jax.random.key(length), 4, orthogonal=True)
    truth = persistence ** np.arange(5)[:, None, None] * SHOCKS
    rows, columns = np.tril_indices(4)
    return percentages(((lower <= truth) & (truth <= upper))[:, :, rows, columns], (0, 1, 4))


def rows(name):
    warnings.simplefilter("ignore", jts.FitWarning)
    measure = partial(of_bands, BANDS[name]) if name in BANDS else partial(of_forecasts, *FORECASTS[name])
    rng = np.random.default_rng(2027)
    return [{"case": name, **{f"{length} points": measure(rng, length) for length in LENGTHS}}]
