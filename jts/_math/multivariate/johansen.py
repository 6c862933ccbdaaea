"""Johansen's tests of the cointegration rank."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jts._backend.per_series import per_series
from jts._math.estimate import unless_failed
from jts._math.multivariate import vecm
from jts._math.stats.distributions import gamma_tail
from jts._record import Record, axes, record

# Response surfaces for the mean and the variance of each limit distribution, from Doornik (1998),
# "Approximations to the asymptotic distributions of cointegration tests", as tabulated in gretl.
# A row for each case of `vecm.CASES`; columns for n^2, n, 1, [n = 1], [n = 2] and sqrt(n).
# fmt: off
_TRACE = np.array([
    [[2, -1.00, 0.07, 0.07, 0, 0], [3, -0.33, -0.55, 0, 0, 0]],
    [[2, 2.01, 0, 0.06, 0.05, 0], [3, 3.60, 0.75, -0.40, -0.30, 0]],
    [[2, 1.05, -1.55, -0.50, -0.23, 0], [3, 1.80, 0, -2.80, -1.10, 0]],
    [[2, 4.05, 0.50, -0.23, -0.07, 0], [3, 5.70, 3.20, -1.30, -0.50, 0]],
    [[2, 2.85, -5.10, -0.10, -0.06, 1.35], [3, 4.00, 0.80, -5.80, -2.66, 0]],
])
_MAX_EIGEN = np.array([
    [[0, 6.0019, -2.7558, 0.67185, 0.11490, -2.7764], [0, 1.8806, -15.499, 1.1136, 0.070508, 14.714]],
    [[0, 5.9498, 0.43402, 0.04836, 0.018198, -2.3669], [0, 2.2231, -7.9064, 0.58592, -0.034324, 12.058]],
    [[0, 5.8271, -1.6487, -1.6118, -0.25949, -1.5666], [0, 2.0785, -9.7846, -3.3680, -0.24528, 13.074]],
    [[0, 5.8658, 2.5595, -0.34443, -0.077991, -1.7552], [0, 1.9955, -5.5428, 1.2425, 0.41949, 12.841]],
    [[0, 5.6364, -0.90531, -3.5166, -0.47966, -0.21447], [0, 2.0899, -5.3303, -7.1523, -0.25260, 12.393]],
])
# fmt: on


@record
class JohansenTest(Record):
    """Entry r tests that the rank is at most r: against k by `trace`, against r + 1 by `max_eigen`."""

    eigenvalues: Array = axes("rank")
    trace: Array = axes("rank")
    trace_pvalue: Array = axes("rank")
    max_eigen: Array = axes("rank")
    max_eigen_pvalue: Array = axes("rank")
    nobs: Array = axes()
    status: Array = axes()

    def rank(self, level: float = 0.05, *, test: str = "trace") -> Any:
        """The first rank that `test`, "trace" or "max_eigen", does not reject; -1 if it failed."""
        if test not in ("trace", "max_eigen"):
            raise ValueError(f'`test` must be "trace" or "max_eigen"; got {test!r}.')
        if not 0 < level < 1:
            raise ValueError(f"`level` must lie strictly between 0 and 1, such as 0.05; got {level}.")
        pvalues = getattr(self._unlabelled(), f"{test}_pvalue")
        failed = (pvalues != pvalues).any(-1)
        rank = (pvalues < level).cumprod(-1).sum(-1) - failed
        return rank if self._labels is None else self._labels.attach(rank, ())


@per_series
def _ratios(spec: vecm.Spec, y: Array, exog: Array) -> tuple[Array, Array, Array]:
    def compute(y: Array, exog: Array) -> tuple[Array, Array, Array]:
        blocks, count, status = vecm.reduced_rank(spec, y, exog)
        return jnp.linalg.svd(vecm.signal_to_noise(blocks), compute_uv=False) ** 2, count, status

    return unless_failed(compute, y, exog)


def rank_tests(spec: vecm.Spec, small_sample: bool, y: Array, exog: Array) -> JohansenTest:
    ratios, count, status = _ratios(spec, y, exog)
    k = y.shape[1]
    size = count - k * (spec.diff_lags + 1) * small_sample
    max_eigen = size.astype(y.dtype) * jnp.log1p(ratios)
    trace = jnp.cumsum(max_eigen[::-1])[::-1]
    n = np.arange(k, 0, -1.0)
    case = list(vecm.CASES).index(spec.case)
    terms = np.stack([n**2, n, n**0, n == 1, n == 2, n**0.5])
    moments = np.stack([_TRACE[case], _MAX_EIGEN[case]], 1) @ terms
    pvalues = gamma_tail(jnp.stack([trace, max_eigen]), *jnp.asarray(moments, y.dtype))
    return JohansenTest(ratios / (1 + ratios), trace, pvalues[0], max_eigen, pvalues[1], count, status)
