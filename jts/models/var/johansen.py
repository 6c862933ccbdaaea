"""Johansen's tests of the cointegration rank."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from jts._backend.per_series import per_series
from jts._kernels.masks import count_true
from jts._optimize.status import unless_failed
from jts._record import Record, axes, without_labels
from jts._stats import gaps, surfaces
from jts._stats.distributions import gamma_tail, squared_singular_values
from jts._types import Field, Regressors, System, Values
from jts.models.var import error_correction

# Response surfaces for the mean and the variance of each limit distribution, from Doornik (1998),
# "Approximations to the asymptotic distributions of cointegration tests", as tabulated in gretl.
# A row for each case of `error_correction.CASES`; columns for n^2, n, 1, [n = 1], [n = 2] and sqrt(n).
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

# The response surfaces were fitted over this range, so they are not used beyond it.
_PERSISTENCE = (-0.5, 0.8)
_POLE = 1.4  # The bias grows like p / (1 - p) for persistence p, but more slowly in a short sample.


class JohansenTest(Record):
    """Entry r tests that the rank is at most r: against k by `trace`, against r + 1 by `max_eigen`."""

    eigenvalues: Field = axes("rank")
    trace: Field = axes("rank")
    trace_pvalue: Field = axes("rank")
    max_eigen: Field = axes("rank")
    max_eigen_pvalue: Field = axes("rank")
    nobs: Field = axes()
    status: Field = axes()

    def rank(self, level: float = 0.05, *, test: str = "trace") -> Values:
        """The first rank that `test`, "trace" or "max_eigen", does not reject; -1 if it failed."""
        if test not in ("trace", "max_eigen"):
            raise ValueError(f'`test` must be "trace" or "max_eigen"; got {test!r}.')
        if not 0 < level < 1:
            raise ValueError(f"`level` must lie strictly between 0 and 1, such as 0.05; got {level}.")
        pvalues = getattr(without_labels(self), f"{test}_pvalue")
        failed = (pvalues != pvalues).any(-1)
        rank = (pvalues < level).cumprod(-1).sum(-1) - failed
        return rank if self._labels is None else self._labels.attach(rank, ())


class Design(NamedTuple):
    """What the null distribution depends on in a finite sample.

    Attributes:
        trends: The common trends under the null.
        residual_df: The rows less the regressors of the unrestricted model.
        coverage: The share of rows that gaps leave.
        persistence: The mean effect of a variable's past changes on its own next one.
    """

    trends: Array
    residual_df: Array
    coverage: Array
    persistence: Array


def coverage_of(steps: Array, trends: Array) -> Array:
    """`Design.coverage` for each number of trends, from the holes between the rows used.

    `steps` is zero at unused rows, and else the time since the last used one. A long hole counts for
    less than its length, since it is a single jump among the trends' slow swings.
    """
    holes = jnp.maximum(steps - 1, 0)[None]
    counted = (holes / (1 + holes * (trends[:, None] + 2) / jnp.maximum(steps.sum(), 1))).sum(1)
    return 1 - counted / jnp.maximum(counted + count_true(steps > 0), 1)


def limit_moments(case: str, trends: Array, coverage: Array) -> tuple[Array, Array]:
    """The means and the variances, each (trace, max_eigen) along the last axis, in a long sample.

    The rows that gaps drop still move the levels, by shocks that the regression does not see. That makes
    the limit a blend of Johansen's and a chi-square. The blend is exact for the trace.
    """
    n, index = trends, list(error_correction.CASES).index(case)
    terms = jnp.stack([n**2, n, jnp.ones_like(n), n == 1, n == 2, jnp.sqrt(n)], -1)
    mean, variance = (
        terms @ jnp.asarray(x.T, n.dtype) for x in np.stack([_TRACE[index], _MAX_EIGEN[index]], 1)
    )
    seen, df = coverage[..., None], (n * (n + error_correction.CASES[case][1]))[..., None]
    blend_mean = seen * mean[..., :1] + (1 - seen) * df
    from_gaps = 4 * seen * mean[..., :1] + 2 * (1 - seen) * df
    blend_variance = seen**2 * variance[..., :1] + (1 - seen) * from_gaps
    return mean * blend_mean / mean[..., :1], variance * blend_variance / variance[..., :1]


def surface_variables(spec: error_correction.Spec, design: Design) -> tuple[Array, list[Array]]:
    """Bartlett's multiplier for the log-likelihood ratio, and the variables of its response surface."""
    trends, df, lagged = design.trends, design.residual_df, design.trends * spec.diff_lags
    rows, persistence = df + trends + spec.restricted, jnp.clip(design.persistence, *_PERSISTENCE)
    return df + (spec.restricted - 1) / 2, [
        (2 * trends + spec.restricted) / rows,
        lagged / (rows + lagged),
        1 - design.coverage,
        lax.rsqrt(trends),
        1 / jnp.maximum(df - trends + 1, 1),
        persistence / (_POLE - persistence),
    ]


@per_series
def _ratios(
    spec: error_correction.Spec, may_have_gaps: bool, y: System, exog: Regressors
) -> tuple[Array, Design, Array, Array]:
    def compute(y: System, exog: Regressors) -> tuple[Array, Design, Array, Array]:
        (blocks, count, status), k = error_correction.reduced_rank(spec, y, exog), y.shape[1]
        lagged = slice(blocks.short_run - k * spec.diff_lags, blocks.short_run)
        gamma = solve_triangular(blocks.r[lagged, lagged], blocks.r[lagged, -k:])
        persistence = jnp.trace(gamma.reshape(spec.diff_lags, k, k).sum(0)) / k
        trends, dropped = jnp.arange(k, 0, -1, y.dtype), count_true(blocks.dropped)
        # Each seasonal dummy or regressor hides one row's shocks, as a gap does.
        coverage = jnp.full(k, 1 - (lagged.start - spec.free_powers - dropped).astype(y.dtype) / count)
        if may_have_gaps:
            steps = gaps.steps_between(gaps.rows_with_lags(spec.diff_lags + 1, y, exog))
            coverage *= coverage_of(steps.astype(y.dtype), trends)
        residual_df = jnp.full(k, count - (len(blocks.r) - k - dropped), y.dtype)
        design = Design(trends, residual_df, coverage, jnp.full(k, persistence))
        return squared_singular_values(error_correction.signal_to_noise(blocks)), design, count, status

    return unless_failed(compute, y, exog)


def rank_tests(
    spec: error_correction.Spec, small_sample: bool, may_have_gaps: bool, y: System, exog: Regressors
) -> JohansenTest:
    ratios, design, count, status = _ratios(spec, may_have_gaps, y, exog)
    steps = jnp.log1p(ratios)
    log_ratios = jnp.stack([jnp.cumsum(steps[::-1])[::-1], steps], -1)
    size = count - y.shape[1] * (spec.diff_lags + 1) * small_sample
    trace, max_eigen = size.astype(y.dtype) * log_ratios.T
    if small_sample:
        multiplier, variables = surface_variables(spec, design)
        mean, variance = limit_moments(spec.case, design.trends, design.coverage)
        growth = jnp.exp(surfaces.evaluate(f"johansen {spec.case}", variables))
        pvalues = gamma_tail(multiplier[:, None] * log_ratios, mean * growth[:, :2], variance * growth[:, 2:])
    else:
        moments = limit_moments(spec.case, design.trends, jnp.ones_like(steps))
        pvalues = gamma_tail(jnp.stack([trace, max_eigen], -1), *moments)
    return JohansenTest(ratios / (1 + ratios), trace, pvalues[:, 0], max_eigen, pvalues[:, 1], count, status)
