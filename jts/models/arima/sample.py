"""A series and its regressors, prepared once for many evaluations of the likelihood."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jts._backend.indexing import element
from jts._kernels import diffuse
from jts._kernels.elimination import orthogonalize
from jts._kernels.floats import epsilon
from jts._kernels.masks import after_last_true, count_true, first_true, is_free_of_infinities
from jts._kernels.products import combine, inner_products
from jts._types import Regressors, Series
from jts.core.collinearity import discards_too_much, norms, redundant
from jts.core.entries import Fixed
from jts.models.arima.spec import Spec, difference_polynomial


class Sample(NamedTuple):
    """`levels` and `changes` hold a row for each regressor and a last one for the series.

    `changes` are the differences. `regular` points count in the likelihood; `start` is the first
    observed point and `stop` is just after the last. `has_gaps` is None if gaps are ruled out.
    It is `depleted` if the regressors' gaps took too many points. Regression terms that are `fixed` have
    been taken out of the series, and their rows are zero.
    """

    levels: Array
    changes: Array
    regular: Array
    pins: diffuse.Pins
    difference: Array
    origin: Array
    start: Array
    stop: Array
    nobs: Array
    has_gaps: Array | None
    finite: Array
    depleted: Array
    fixed: Fixed


def design(spec: Spec, exog: Regressors, first_time: Array) -> Array:
    """The regressors as rows: those of the user, a constant, and time."""
    time = (first_time + jnp.arange(len(exog))).astype(exog.dtype)[None]
    return jnp.concatenate([exog.T] + [jnp.ones_like(time)] * spec.has_mean + [time] * spec.has_drift)


def is_observed(y: Series, exog: Regressors) -> Array:
    """A point counts if it and all its regressors are there."""
    return jnp.isfinite(y) & jnp.isfinite(exog).all(1)


def n_lost(spec: Spec, orders: Array | None) -> Array | int:
    """d + s D, for the model's own orders or for traced ones."""
    return spec.n_lost if orders is None else orders[0] + spec.period * orders[1]


def origin_of(y: Series, start: Array, lost: Array | int) -> Array:
    """The level to measure a differenced series from, so that a large one costs no digits."""
    first = lax.stop_gradient(element(y, start))
    return jnp.where((lost > 0) & jnp.isfinite(first), first, 0)


def fixed_regression(spec: Spec, fixed: Fixed, exog: Regressors) -> Array:
    """The coefficients of the `design` that are fixed, and NaN for the others."""
    sizes = {"exog": exog.shape[1], "mean": int(spec.has_mean), "drift": int(spec.has_drift)}
    return jnp.concatenate(
        [jnp.full(size, fixed.get(name, jnp.nan), exog.dtype) for name, size in sizes.items()]
    )


def prepare(
    spec: Spec,
    may_have_gaps: bool,
    y: Series,
    exog: Regressors,
    orders: Array | None = None,
    fixed: Fixed | None = None,
) -> Sample:
    """Finds the gaps, pins down the starting levels and differences the data."""
    observed = is_observed(y, exog)
    start, stop = first_true(observed), after_last_true(observed)
    difference = difference_polynomial(spec, orders, y.dtype)
    lost = n_lost(spec, orders)
    pins = diffuse.pin(difference, diffuse.all_unknown(difference, lost), observed, start)
    regular = observed & (pins.gain_index == 0)
    origin = origin_of(y, start, lost)
    rows = jnp.concatenate([design(spec, exog, 1 - start), (y - origin)[None]])
    levels = jnp.where(observed, rows, 0)
    if fixed:
        held = fixed_regression(spec, fixed, exog)
        series = levels[-1] - combine(jnp.nan_to_num(held), levels[:-1])
        levels = jnp.concatenate([jnp.where(jnp.isnan(held)[:, None], levels[:-1], 0), series[None]])
    return Sample(
        levels,
        diffuse.differences(difference, levels, regular, pins),
        regular,
        pins,
        difference,
        origin,
        start,
        stop,
        count_true(regular),
        count_true(observed) < stop - start if may_have_gaps else None,
        is_free_of_infinities(y, exog),
        discards_too_much(~jnp.isnan(y), exog),
        fixed or {},
    )


def with_only(sample: Sample, regressors: Array) -> Sample:
    """The sample with zeros in the rows of all but the marked regressors."""
    kept = jnp.append(regressors, True)[:, None]
    return sample._replace(levels=sample.levels * kept, changes=sample.changes * kept)


class Basis(NamedTuple):
    """A change of variables that frees the fit of units and of correlation among regressors.

    `matrix @ changes` has orthogonal rows of unit variance, the last being the least-squares residual.
    `independent` is false for a redundant regressor, and for a series that the regression fits exactly.
    """

    matrix: Array
    independent: Array


def find_basis(spec: Spec, sample: Sample) -> Basis:
    """Orthogonalises the differenced regressors and the series."""
    levels, changes = lax.stop_gradient((sample.levels, sample.changes))
    size = len(changes)
    changes = _without_redundant(spec, levels, changes, sample.regular)
    centering = jnp.eye(size, dtype=changes.dtype)
    is_series = jnp.arange(size) == size - 1
    if spec.has_mean:  # Removing the first value first makes a constant series vanish exactly.
        constant = size - 1 - spec.n_trend
        first = element(changes[-1], sample.start) * element(changes[constant], sample.start)
        centering -= first * (is_series[:, None] & (jnp.arange(size) == constant))
        changes -= first * is_series[:, None] * changes[constant]
    magnitude = norms(levels + is_series[:, None] * jnp.where(sample.regular, sample.origin, 0))
    transform, root = orthogonalize(changes, epsilon(changes) * (magnitude + 32 * norms(changes)))
    lengths = jnp.diagonal(root)
    independent = lengths > 0
    scale = jnp.where(independent, jnp.sqrt(sample.nobs.astype(lengths.dtype)) / lengths, is_series)
    return Basis(scale[:, None] * combine(transform, centering), independent)


def _without_redundant(spec: Spec, levels: Array, changes: Array, regular: Array) -> Array:
    """Zeroes the regressors to drop, so that none takes the place of the mean or the drift after it."""
    n_exog = len(changes) - 1 - spec.n_trend
    terms = changes[n_exog:-1]
    dropped = redundant(
        terms, changes[:n_exog], levels[:n_exog], regular, terms[0] if spec.has_mean else None
    )
    return jnp.where(jnp.pad(dropped, (0, spec.n_trend + 1))[:, None], 0, changes) if n_exog else changes


def in_basis(sample: Sample, matrix: Array) -> Sample:
    """The sample with its rows replaced by the combinations in `matrix`."""
    return sample._replace(levels=combine(matrix, sample.levels), changes=combine(matrix, sample.changes))


def natural_regression(matrix: Array, coefficients: Array) -> Array:
    """Regression coefficients in the data's units, from those in a basis."""
    return (combine(coefficients, matrix[:-1]) - matrix[-1])[:-1] / matrix[-1, -1]


def basis_regression(matrix: Array, sample: Sample, regression: Array) -> Array:
    """Inverts `natural_regression`, by projection on the orthogonal regressors."""
    errors = sample.changes[-1] - combine(regression, sample.changes[:-1])
    projections = inner_products(combine(matrix[:-1], sample.changes), errors[None])[:, 0]
    return -matrix[-1, -1] * projections / sample.nobs
