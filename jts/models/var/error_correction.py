"""Error-correction models by Johansen's reduced-rank regression."""

import dataclasses
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import solve_triangular

from jts._backend.per_series import per_series
from jts._covariance import limits
from jts._covariance.factors import whiten
from jts._covariance.parametrization import limited_covariance, unlimited_covariance
from jts._kernels import least_squares, shifts
from jts._kernels.derivatives import gate_gradient
from jts._kernels.shifts import resize
from jts._optimize.status import is_converged, unless_failed
from jts._record import Parameters, axes
from jts._types import Field, Regressors, System
from jts.core.estimate import Estimate
from jts.models.var import regression, varma_spec
from jts.models.var.form import Form, Terms

# For each case: the powers of time that are unrestricted, and whether the next is in the long run.
CASES = {
    "none": (0, False),
    "restricted_constant": (0, True),
    "constant": (1, False),
    "restricted_trend": (1, True),
    "trend": (2, False),
}
# alpha and beta stay below this power of the dtype's largest number. It is small because they are multiplied.
_LARGEST_FACTOR = 0.18


class VECMParams(Parameters):
    """The parameters of a vector error-correction model.

        dy[t] = alpha beta' (y[t-1], w[t-1]) + gamma[0] dy[t-1] + ...
                + intercept + trend * t + seasonal s[t] + exog x[t] + e[t]

    w is 1 or t for a restricted constant or trend, and `beta` then has a last row for it. The first
    rows of `beta` are the identity. s holds centred dummies for all seasons but the last.
    """

    alpha: Field = axes("equation", "relation")
    beta: Field = axes("level", "relation")
    gamma: Field = axes("order", "equation", "variable")
    intercept: Field = axes("equation")
    trend: Field = axes("equation")
    seasonal: Field = axes("equation", "season")
    exog: Field = axes("equation", "regressor")
    cov: Field = axes("variable", "other")


@dataclasses.dataclass(frozen=True)
class Spec:
    diff_lags: int
    rank: int
    case: str
    seasons: int
    conditional = True

    @property
    def free_powers(self) -> int:
        return CASES[self.case][0]

    @property
    def restricted(self) -> int:
        return int(CASES[self.case][1])

    @property
    def terms(self) -> Terms:
        return Terms(self.free_powers + self.restricted, self.seasons)

    def form(self, params: VECMParams) -> Form:
        """The model as a VAR in levels."""
        k = len(params.cov)
        pull = params.alpha @ params.beta.T
        first = -jnp.eye(k, dtype=pull.dtype) - pull[:, :k]
        ar = jnp.diff(jnp.concatenate([first[None], params.gamma, jnp.zeros_like(first)[None]]), axis=0)
        trend = jnp.stack([params.intercept, params.trend], 1)
        if self.restricted:
            trend += pull[:, k:] * jnp.array([[1, 0], [-1, 1]][self.free_powers], pull.dtype)
        loadings = jnp.concatenate([trend[:, : self.terms.powers], params.seasonal, params.exog], 1)
        return Form(ar, ar[:0], loadings, params.cov)

    def constrain(self, k: int, raw: Array) -> VECMParams:
        return _constrain(self, k, raw)

    def unconstrain(self, params: VECMParams) -> Array:
        return _unconstrain(self, params)

    def n_dynamic(self, k: int) -> int:
        """The coefficients that take degrees of freedom from a portmanteau test."""
        return k * (k * self.diff_lags + self.rank)

    def n_coefficients(self, k: int, n_exog: int) -> int:
        short_run = k * self.diff_lags + self.terms.size - self.restricted + n_exog
        return k * short_run + self.rank * (2 * k + self.restricted - self.rank)


class Blocks(NamedTuple):
    """The triangular factor of (short-run regressors, lagged levels, changes), cut at the levels."""

    r: Array
    short_run: int
    levels: Array
    explained: Array
    unexplained: Array
    dropped: Array


def _regressors(spec: Spec, z: Array, lags: Array) -> Array:
    """The short-run regressors and then the levels, as a linear function of z and the lagged rows."""
    free, restricted, others = jnp.split(z, [spec.free_powers, spec.terms.powers])
    k = len(lags) // (spec.diff_lags + 1)
    # A restricted trend is lagged, as the levels are.
    return jnp.concatenate(
        [free, others, lags[:-k] - lags[k:], lags[:k], restricted - free.sum(0, keepdims=True)]
    )


def reduced_rank(spec: Spec, y: System, exog: Regressors) -> tuple[Blocks, Array, Array]:
    """The factor of the regression, the rows used and a status."""
    lags, k = shifts.lagged_rows(y, spec.diff_lags + 1), y.shape[1]

    def arrange(z: Array) -> Array:
        return jnp.concatenate([_regressors(spec, z, lags), y.T - lags[:k]])

    r, count, dropped, status = regression.factorize(
        spec.terms, arrange, spec.terms.size - spec.restricted, y, exog
    )
    first = len(r) - 2 * k - spec.restricted
    return Blocks(r, first, r[first:-k, first:-k], r[first:-k, -k:], r[-k:, -k:], dropped), count, status


def signal_to_noise(blocks: Blocks) -> Array:
    """A matrix whose squared singular values are l / (1 - l), for squared canonical correlations l."""
    return solve_triangular(blocks.unexplained, blocks.explained.T, trans=1).T


def _params(spec: Spec, alpha: Array, beta: Array, short_run: Array, cov: Array) -> VECMParams:
    loadings, gamma = regression.unstack(short_run, spec.diff_lags)
    trend, seasonal, exog = jnp.split(loadings, [spec.free_powers, spec.terms.size - spec.restricted], 1)
    intercept, slope = resize(trend, 2).T
    return VECMParams(alpha, beta, gamma, intercept, slope, seasonal, exog, cov)


def _given_beta(blocks: Blocks, beta: Array) -> Array:
    """The factor of (short-run regressors, equilibrium errors, changes)."""
    k, first = len(blocks.unexplained), blocks.short_run
    columns = [blocks.r[:, :first], blocks.r[:, first:-k] @ beta, blocks.r[:, -k:]]
    return least_squares.factorize(jnp.concatenate(columns, 1).T).r


def _estimates(spec: Spec, y: System, exog: Regressors) -> tuple[VECMParams, Array, Array, Array, Array]:
    """The estimates, `_whitening`, the rows used, the regressors dropped and a status."""
    blocks, count, status = reduced_rank(spec, y, exog)
    directions = jnp.linalg.svd(signal_to_noise(blocks), full_matrices=False)[0][:, : spec.rank]
    vectors = solve_triangular(blocks.levels, directions)
    lower = jnp.linalg.solve(vectors[: spec.rank].T, vectors[spec.rank :].T).T
    beta = jnp.concatenate([jnp.eye(spec.rank, dtype=y.dtype), lower])
    r, size = _given_beta(blocks, beta), blocks.short_run + spec.rank
    short_run, alpha = jnp.split(least_squares.coefficients(r, size), [blocks.short_run])
    cov = r[size:, size:].T @ r[size:, size:] / count
    params = _params(spec, alpha.T, beta, short_run, cov)
    return params, _whitening(spec, blocks, directions), count, blocks.dropped, status


def _whitening(spec: Spec, blocks: Blocks, relations: Array) -> Array:
    """`VectorUncertainty.whitening`, given the cointegrating relations among the whitened levels.

    The other combinations of the levels enter by the error in beta, which reaches `rank` of the k shocks.
    """
    k, size = len(blocks.unexplained), len(blocks.r) - len(blocks.unexplained)
    z, lags = jnp.split(jnp.eye(size, dtype=relations.dtype), [size - k * (spec.diff_lags + 1)])
    whitened = solve_triangular(blocks.r[:size, :size], _regressors(spec, z, lags), trans=1)
    short_run, levels = jnp.split(whitened, [blocks.short_run])
    related = relations @ (relations.T @ levels)
    levels = related + (spec.rank / k) ** 0.5 * (levels - related)
    return jnp.concatenate(
        [short_run[: spec.free_powers], levels[k:], short_run[spec.free_powers :], levels[:k]]
    )


def solve(spec: Spec, y: System, exog: Regressors) -> VECMParams:
    """The estimates alone."""
    return _estimates(spec, y, exog)[0]


@per_series
def fit(spec: Spec, y: System, exog: Regressors) -> Estimate:
    params, whitening, count, dropped, status = unless_failed(partial(_estimates, spec), y, exog)
    return regression.conditional_estimate(spec, params, whitening, count, dropped, status, y, exog)


@per_series
def standard_errors(spec: Spec, estimate: Estimate, y: System, exog: Regressors) -> VECMParams:
    """Asymptotic standard errors (Luetkepohl 2005, section 7.2); zero for the normalised rows of beta."""
    params, y, exog = gate_gradient(is_converged(estimate.status), (estimate.params, y, exog))
    k, (blocks, count, _) = y.shape[1], reduced_rank(spec, y, exog)
    moments = regression.inverse_moments(_given_beta(blocks, params.beta)[:-k, :-k])
    short_run, alpha = jnp.split(jnp.sqrt(moments[:, None] * jnp.diagonal(params.cov)), [blocks.short_run])
    whitened = whiten(params.alpha, params.cov)
    by_row, by_relation = (
        regression.inverse_moments(least_squares.factorize(x.T).r)
        for x in (blocks.levels[:, spec.rank :], whitened)
    )
    beta = jnp.pad(jnp.sqrt(by_row[:, None] * by_relation), [(spec.rank, 0), (0, 0)])
    errors = _params(spec, alpha.T, beta, short_run, regression.covariance_errors(params.cov, count))
    return regression.without_dropped(errors, estimate.state.dropped)


@per_series
def as_var(spec: Spec, params: VECMParams) -> varma_spec.VARParams:
    return varma_spec.Spec(spec.diff_lags + 1, 0, spec.terms, conditional=True).params(spec.form(params))


@per_series
def _constrain(spec: Spec, k: int, raw: Array) -> VECMParams:
    rows = k + spec.restricted - spec.rank
    edges = [*np.cumsum([k * spec.rank, rows * spec.rank]), len(raw) - k * (k + 1) // 2]
    alpha, lower, short_run, cov = jnp.split(raw, edges)
    alpha, lower = map(limits.magnitudes(raw, _LARGEST_FACTOR).apply, (alpha.reshape(k, spec.rank), lower))
    beta = jnp.concatenate([jnp.eye(spec.rank, dtype=raw.dtype), lower.reshape(rows, spec.rank)])
    coefficients = limits.magnitudes(raw, varma_spec.LARGEST_COEFFICIENT)
    short_run = coefficients.apply(short_run).reshape(short_run.size // k, k)
    cov = limited_covariance(cov, jnp.concatenate([alpha @ beta.T, short_run.T], 1))
    return _params(spec, alpha, beta, short_run, cov)


@per_series
def _unconstrain(spec: Spec, params: VECMParams) -> Array:
    """Inverts `_constrain`. It first normalises beta, which leaves alpha beta' as it is."""
    top, k = params.beta[: spec.rank], len(params.cov)
    lower = jnp.linalg.solve(top.T, params.beta[spec.rank :].T).T
    trend = jnp.stack([params.intercept, params.trend])[: spec.free_powers]
    gamma = params.gamma.mT.reshape(spec.diff_lags * k, k)
    short_run = jnp.concatenate([trend, params.seasonal.T, params.exog.T, gamma])
    cov = unlimited_covariance(params.cov, jnp.concatenate([params.alpha @ params.beta.T, short_run.T], 1))
    factors = map(limits.magnitudes(cov, _LARGEST_FACTOR).invert, (params.alpha @ top.T, lower))
    short_run = limits.magnitudes(cov, varma_spec.LARGEST_COEFFICIENT).invert(short_run)
    return jnp.concatenate([part.ravel() for part in (*factors, short_run, cov)])
