"""The models that order selection compares, and their coordinates.

A candidate is (p, q, P, Q, constant). It is the largest model with some partial autocorrelations held
at zero, so one compiled optimiser serves them all, and the winner is an ordinary solution of that model.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jts._math.arima.sample import Basis, Sample, find_basis, in_basis, prepare
from jts._math.arima.spec import Spec


class Family(NamedTuple):
    """One series as all its candidates see it, in the coordinates x of the largest model.

    The `sample` is in its basis. `constant` marks the regressor that a candidate may leave out, and
    `held` is x for what is left out.
    """

    sample: Sample
    constant: Array
    held: Array
    differences: Array


def family_of(
    spec: Spec, may_have_gaps: bool, y: Array, exog: Array, differences: Array
) -> tuple[Family, Sample, Basis]:
    """Also returns the unscaled sample. The constant on offer is a mean or, if differenced, a drift."""
    sample = prepare(spec, may_have_gaps, y, exog, differences)
    constant = jnp.concatenate([jnp.zeros(exog.shape[1], bool), differences.sum() == jnp.arange(2)])
    kept = jnp.append(constant | _is_exog(constant), True)[:, None]
    sample = sample._replace(levels=sample.levels * kept, changes=sample.changes * kept)
    basis = find_basis(spec, sample)
    # Being last in the basis, the constant is zero in the data's units at one value of its own.
    without = basis.matrix[-1, :-1] / jnp.where(constant, jnp.diagonal(basis.matrix)[:-1], 1)
    held = jnp.concatenate([jnp.zeros(spec.n_arma, y.dtype), jnp.where(constant, without, 0)])
    return Family(in_basis(sample, basis.matrix), constant, held, differences), sample, basis


def _is_exog(constant: Array) -> Array:
    return jnp.arange(len(constant)) < len(constant) - 2


def free_of(spec: Spec, family: Family, candidate: Array) -> Array:
    """The coordinates of x that a candidate estimates."""
    lags = [jnp.arange(size) < order for size, order in zip(spec.lag_orders, candidate)]
    return jnp.concatenate([*lags, jnp.where(family.constant, candidate[4] > 0, _is_exog(family.constant))])


class Slots(NamedTuple):
    """The `free` coordinates of x, packed into as few as the largest candidate needs by a 0-1 `matrix`."""

    free: Array
    matrix: Array
    held: Array

    def pack(self, x: Array) -> Array:
        return (self.matrix * x).sum(1)

    def expand(self, z: Array) -> Array:
        return jnp.where(self.free, (z[:, None] * self.matrix).sum(0), self.held)


def slots_of(spec: Spec, max_order: int, family: Family, candidate: Array) -> Slots:
    free, count = free_of(spec, family, candidate), min(max_order, spec.n_arma) + len(family.constant) - 1
    rank = (free & (jnp.arange(len(free)) < jnp.arange(len(free))[:, None])).sum(1)
    return Slots(free, (free & (rank == jnp.arange(count)[:, None])).astype(family.held.dtype), family.held)
