"""Slow, plain answers from NumPy and SciPy that share no code with jts."""

import jax
import numpy as np
from numpy.testing import assert_allclose
from scipy import linalg, signal, stats

Y = np.array([3, 5, 4, 6, 8, 7, 9, 8, 11, 10, 12, 14.0])
Z = np.array([1, 3, 2, -1, -2, 0, 2, 3, 1, -2, -3, -1.0])


def arma_panel(count, length, seed=0, ar=(0.5, -0.3), ma=(0.4,), mean=10.0):
    shocks = np.random.default_rng(seed).standard_normal((count, length + 200))
    return signal.lfilter([1, *ma], [1, *np.negative(ar)], shocks)[:, 200:] + mean


def varma_sample(length, ar, ma=(), seed=0):
    ar, ma = np.asarray(ar), np.asarray(ma)
    k = (ar if ar.size else ma).shape[-1]
    root = np.linalg.cholesky(0.3 + 0.7 * np.eye(k))
    shocks = np.random.default_rng(seed).standard_normal((length + 100, k)) @ root.T
    y = shocks.copy()
    for t in range(10, len(y)):
        y[t] += sum(a @ y[t - 1 - i] for i, a in enumerate(ar))
        y[t] += sum(m @ shocks[t - 1 - i] for i, m in enumerate(ma))
    return y[100:] + np.arange(k)


def with_gaps(y, share=0.1, seed=0):
    return np.where(np.random.default_rng(seed).random(np.shape(y)) < share, np.nan, y)


def varma_autocovariances(ar, ma, cov, lags):
    """Through the Lyapunov equation of the state (y[t], y[t-1], ..., e[t], e[t-1], ...)."""
    k, p, q = len(cov), max(len(ar), 1), len(ma)
    size = k * (p + q)
    transition, loading = np.eye(size, k=-k), np.eye(size, k)
    transition[:k] = np.hstack([*(ar if len(ar) else [np.zeros((k, k))]), *ma])
    if q:
        transition[k * p : k * p + k], loading[k * p : k * p + k] = 0, np.eye(k)
    moment = linalg.solve_discrete_lyapunov(transition, loading @ cov @ loading.T, "direct")
    values = []
    for _ in range(lags + 1):
        values.append(moment[:k, :k])
        moment = transition @ moment
    return np.array(values)


def _expand(ordinary, seasonal, period):
    spread = np.zeros(len(seasonal) * period + 1)
    spread[:: max(period, 1)] = [1, *seasonal]
    return np.convolve([1, *ordinary], spread)


def lag_polynomials(model, params):
    period = model.seasonal_order[3]
    return _expand(-params.ar, -params.seasonal_ar, period), _expand(params.ma, params.seasonal_ma, period)


def arima_root(model, params, y, exog=None):
    """The mean of y, and a root of its covariance, given the observations that fix its first levels."""
    ar, ma = lag_polynomials(model, params)
    gamma = varma_autocovariances(-ar[1:, None, None], ma[1:, None, None], np.eye(1), len(y) - 1)
    difference = np.ones(1)
    for lag in [1] * model.order[1] + [model.seasonal_order[3]] * model.seasonal_order[1]:
        difference = np.convolve(difference, [1, *np.zeros(lag - 1), -1])
    summing = signal.lfilter([1], difference, np.eye(len(y)), axis=0)
    levels, pinned = summing[:, : len(difference) - 1], []
    observed = np.flatnonzero(~np.isnan(y))
    for t in observed:
        if levels.size and np.linalg.matrix_rank(levels[[*pinned, t]]) > len(pinned):
            pinned.append(t)
    mean = params.mean + params.drift * (np.arange(len(y)) - observed[0] + 1)
    mean = mean + (0 if exog is None else exog @ params.exog)
    projection = levels @ np.linalg.pinv(levels[pinned])
    mixing = summing - projection @ summing[pinned]
    root = mixing @ np.linalg.cholesky(params.sigma2 * linalg.toeplitz(gamma.ravel()))
    return mean + projection @ (y - mean)[pinned], root, np.setdiff1d(observed, pinned)


def arima_moments(model, params, y, exog=None):
    mean, root, known = arima_root(model, params, y, exog)
    return mean, root @ root.T, known


def varma_moments(params, length):
    """The mean and covariance of the flattened rows of a stationary model with an intercept."""
    k = len(params.cov)
    gamma = varma_autocovariances(params.ar, params.ma, params.cov, length - 1)
    cov = np.block(
        [[gamma[s - t] if s >= t else gamma[t - s].T for t in range(length)] for s in range(length)]
    )
    return np.tile(np.linalg.solve(np.eye(k) - params.ar.sum(0), params.intercept), length), cov


def log_density(y, mean, cov, known):
    root = np.linalg.cholesky(cov[np.ix_(known, known)])
    errors = linalg.solve_triangular(root, (y - mean)[known], lower=True)
    return stats.norm.logpdf(errors).sum() - np.log(np.diag(root)).sum()


def conditional(y, mean, cov, known, wanted):
    weights = np.linalg.solve(cov[np.ix_(known, known)], cov[np.ix_(known, wanted)]).T
    return mean[wanted] + weights @ (y - mean)[known], cov[np.ix_(wanted, wanted)] - weights @ cov[
        np.ix_(known, wanted)
    ]


def arima_log_likelihood(model, params, y, exog=None):
    """By QR, since forming the covariance of a twice integrated series loses half the digits."""
    mean, root, known = arima_root(model, params, y, exog)
    upper = np.linalg.qr(root[known].T, mode="r")
    errors = linalg.solve_triangular(upper, (y - mean)[known], trans=1)
    return stats.norm.logpdf(errors).sum() - np.log(abs(np.diag(upper))).sum()


def assert_gradient(function, x, rtol=1e-5, step=1e-5):
    """Reverse mode against a central difference along a random direction; returns the gradient."""
    rng = np.random.default_rng(0)
    direction = jax.tree.map(lambda leaf: rng.standard_normal(np.shape(leaf)), x)
    both = jax.jit(jax.value_and_grad(function))
    gradient = both(x)[1]
    above, below = (both(jax.tree.map(lambda a, b, h=h: a + h * b, x, direction))[0] for h in (step, -step))
    slope = sum(np.vdot(a, b) for a, b in zip(jax.tree.leaves(gradient), jax.tree.leaves(direction)))
    assert np.isfinite(slope)
    assert slope != 0
    assert_allclose(slope, (above - below) / (2 * step), rtol=rtol)
    return gradient
