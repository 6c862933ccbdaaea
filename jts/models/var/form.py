"""The form that every multivariate model reduces to, and what follows from it in theory.

    y[t] = loadings z[t] + ar[0] y[t-1] + ... + e[t] + ma[0] e[t-1] + ...,    cov(e[t]) = cov

z[t] holds a constant, time, centred seasonal dummies and the user's regressors.
"""

from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array, lax

from jts._kernels import kalman, polynomials, shifts
from jts._kernels.floats import epsilon
from jts._kernels.products import combine
from jts._types import Regressors

_MOST_DOUBLINGS = 36  # A model that still remembers its start after 2^36 steps counts as not stationary.
# An inverse root within this power of the rounding unit of the unit circle counts as lying on it, since
# computed eigenvalues are much less precise than their matrix.
ROOT_ERROR_POWER = 0.6


class Form(NamedTuple):
    ar: Array
    ma: Array
    loadings: Array
    cov: Array


class Terms(NamedTuple):
    """The deterministic terms: the first `powers` powers of time, and seasonal dummies."""

    powers: int
    seasons: int = 0

    @property
    def size(self) -> int:
        return self.powers + max(self.seasons - 1, 0)


class Spec(Protocol):
    """The static shape of a model. A `conditional` likelihood takes the lagged rows as given."""

    @property
    def terms(self) -> Terms: ...

    @property
    def free_powers(self) -> int:
        """The powers of time whose coefficients are unrestricted."""

    @property
    def conditional(self) -> bool: ...

    def form(self, params: Any) -> Form: ...

    def constrain(self, k: int, raw: Array) -> Any: ...

    def unconstrain(self, params: Any) -> Array: ...

    def n_dynamic(self, k: int) -> int: ...

    def n_coefficients(self, k: int, n_exog: int) -> int: ...


def design(terms: Terms, exog: Regressors, first_time: Array | int) -> Array:
    """z as rows, (terms + m, T), where time is `first_time` in the first column."""
    time = first_time + jnp.arange(len(exog))
    powers = jnp.stack([jnp.ones_like(time), time])[: terms.powers].astype(exog.dtype)
    dummies = (time - 1) % max(terms.seasons, 1) == jnp.arange(terms.size - terms.powers)[:, None]
    return jnp.concatenate([powers, dummies.astype(exog.dtype) - 1 / max(terms.seasons, 1), exog.T])


def blocks(form: Form) -> tuple[Array, Array]:
    """The AR and MA matrices, each stacked into (state, k)."""
    depth, k = max(len(form.ar), len(form.ma), 1), len(form.cov)
    ar, ma = (jnp.pad(x, [(0, depth - len(x)), (0, 0), (0, 0)]).reshape(-1, k) for x in form[:2])
    return ar, ma


def next_state(ar: Array, state: Array, row: Array) -> Array:
    """The state after `row`, shocks aside. Leading axes are carried along."""
    return shifts.pad(state, -row.shape[-1], row.shape[-1]) + combine(row, ar.T)


def system(form: Form) -> kalman.System:
    """The model as a scalar one of period k, whose shocks are those of cov = L D L'."""
    k, (ar, ma), root = len(form.cov), blocks(form), jnp.linalg.cholesky(form.cov)
    lower = root * (1 / jnp.diagonal(root))  # In reverse mode, a quotient would overflow in small units.
    effects = jnp.concatenate([jnp.zeros_like(lower), ar]), jnp.concatenate([lower, ma @ lower])

    def from_next_place(columns: Array) -> Array:
        """Row j is column j from entry j + 1 on: a skewed reading of the padded transpose."""
        width = len(columns)
        flat = shifts.pad(shifts.pad(columns.T, 0, k).ravel(), -1, k + 1)
        return flat.reshape(k, width + k + 1)[:, : width - 1]

    of_values, of_shocks = map(from_next_place, effects)
    return kalman.System(of_values, of_shocks, jnp.diagonal(root) ** 2)


def padded(belief: kalman.Belief, k: int) -> kalman.Belief:
    """Within a period the scalar filter needs k - 1 more places."""
    return kalman.Belief(jnp.pad(belief.mean, (0, k - 1)), jnp.pad(belief.cov, (0, k - 1)))


def known_state(form: Form, recent: Array) -> kalman.Belief:
    """The state after the rows `recent`, (p, k), and no shocks."""
    ar, _ = blocks(form)
    mean, _ = lax.scan(lambda x, row: (next_state(ar, x, row), None), jnp.zeros_like(ar[:, 0]), recent)
    return kalman.Belief(mean, jnp.zeros((len(mean),) * 2, mean.dtype))


def stationary_covariance(form: Form) -> Array:
    """The covariance of the state, by doubling the horizon; NaN if the model is not stationary."""
    (ar, ma), k = blocks(form), len(form.cov)
    transition = shifts.pad(ar, 0, len(ar) - k) + jnp.eye(len(ar), k=k, dtype=ar.dtype)

    def has_vanished(power: Array) -> Array:
        return jnp.abs(power).max() < epsilon(ar) ** 2

    def double(carry: tuple[Array, Array], level: Array) -> tuple[tuple[Array, Array], None]:
        power, cov = carry
        # The first doublings always run: a zero power still has nonzero derivatives.
        done = (level > len(ar).bit_length()) & (has_vanished(power) | jnp.isnan(power).any())
        return lax.cond(done, lambda: carry, lambda: (power @ power, cov + power @ cov @ power.T)), None

    start = transition, (ar + ma) @ form.cov @ (ar + ma).T
    (power, cov), _ = lax.scan(double, start, jnp.arange(_MOST_DOUBLINGS))
    return jnp.where(has_vanished(power), (cov + cov.T) / 2, jnp.nan)


def stationary_state(terms: Terms, form: Form, first: Array) -> kalman.Belief:
    """The state before time 1, if the trend had always run and z had otherwise stayed at `first`."""
    k, lags = len(form.cov), jnp.arange(1, len(form.ar) + 1, dtype=first.dtype)
    long_run = jnp.eye(k, dtype=first.dtype) - form.ar.sum(0)
    slope = jnp.linalg.solve(long_run, form.loadings[:, 1]) if terms.powers > 1 else jnp.zeros(k, first.dtype)
    pull = form.loadings @ first - jnp.tensordot(lags, form.ar, 1) @ slope
    means = (jnp.linalg.solve(long_run, pull) if first.size else slope) - lags[::-1, None] * slope
    return kalman.Belief(known_state(form, means).mean, stationary_covariance(form))


def forecast_means(form: Form, state: Array, offsets: Array) -> Array:
    """The means of the coming rows, given their `loadings z`, (steps, k)."""
    (ar, _), k = blocks(form), len(form.cov)

    def step(state: Array, offset: Array) -> tuple[Array, Array]:
        mean = state[:k] + offset
        return next_state(ar, state, mean), mean

    return lax.scan(step, state, offsets)[1]


def ma_weights(form: Form, lags: int) -> Array:
    """Psi[0] = I, ..., Psi[lags] in y[t] = sum of Psi[j] e[t - j]."""
    (ar, ma), k = blocks(form), len(form.cov)
    later = _propagate(ar, (ar + ma).T, lags)
    return jnp.concatenate([jnp.eye(k, dtype=ar.dtype)[None], later])


def autocovariance(form: Form, lags: int) -> Array:
    """[h, i, j] is the covariance of y[t + h, i] with y[t, j]."""
    (ar, ma), k, cov = blocks(form), len(form.cov), stationary_covariance(form)
    variance = cov[:k, :k] + form.cov
    with_next_state = next_state(ar, cov[:k], variance) + form.cov @ ma.T
    return jnp.concatenate([variance[None], _propagate(ar, with_next_state, lags)])


def _propagate(ar: Array, states: Array, steps: int) -> Array:
    """What each row of `states` goes on to predict: (steps, variable, row)."""
    k = ar.shape[1]

    def step(x: Array, _: None) -> tuple[Array, Array]:
        return next_state(ar, x, x[:, :k]), x[:, :k].T

    return lax.scan(step, states, length=steps)[1]


def is_stable(ar: Array) -> Array:
    """Whether every root is outside the unit circle, beyond rounding."""
    return polynomials.spectral_radius(ar) < 1 - epsilon(ar) ** ROOT_ERROR_POWER


def within_radius(ar: Array, radius: float) -> Array:
    """Scales all inverse roots alike, if that is needed to bring them within `radius`."""
    scale = radius / jnp.maximum(polynomials.spectral_radius(ar), radius)
    return ar * scale ** jnp.arange(1, len(ar) + 1, dtype=ar.dtype)[:, None, None]
