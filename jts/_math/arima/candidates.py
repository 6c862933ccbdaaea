"""The models that order selection compares, and how one is fitted.

A candidate is (p, q, P, Q, constant). It is the largest model with some partial autocorrelations held
at zero, so one compiled optimiser serves them all, and the winner is an ordinary solution of that model.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jts._kernels import gaussian
from jts._math.arima import fitting, likelihood
from jts._math.arima.sample import Basis, Sample, find_basis, in_basis, prepare
from jts._math.arima.spec import Spec
from jts._optimize.minimize import Evaluation, Minimum, Settings, minimize


class Family(NamedTuple):
    """One series as all its candidates see it, in the coordinates x of the largest model.

    `constant` marks the regressor that a candidate may leave out, and `held` is x for what is left out.
    """

    sample: Sample
    basis: Basis
    constant: Array
    held: Array


def family_of(spec: Spec, may_have_gaps: bool, y: Array, exog: Array, differences: Array) -> Family:
    """The one constant on offer is a mean without differences, and a drift with one."""
    sample = prepare(spec, may_have_gaps, y, exog, differences)
    constant = jnp.concatenate([jnp.zeros(exog.shape[1], bool), differences.sum() == jnp.arange(2)])
    kept = jnp.append(constant | _is_exog(constant), True)[:, None]
    sample = sample._replace(levels=sample.levels * kept, changes=sample.changes * kept)
    basis = find_basis(spec, sample)
    # Being last in the basis, the constant is zero in the data's units at one value of its own.
    without = basis.matrix[-1, :-1] / jnp.where(constant, jnp.diagonal(basis.matrix)[:-1], 1)
    held = jnp.concatenate([jnp.zeros(spec.n_arma, y.dtype), jnp.where(constant, without, 0)])
    return Family(sample, basis, constant, held)


def _is_exog(constant: Array) -> Array:
    return jnp.arange(len(constant)) < len(constant) - 2


def free_of(spec: Spec, family: Family, candidate: Array) -> Array:
    """The coordinates of x that a candidate estimates."""
    lags = [jnp.arange(size) < order for size, order in zip(spec.lag_orders, candidate)]
    return jnp.concatenate([*lags, jnp.where(family.constant, candidate[4] > 0, _is_exog(family.constant))])


def fit(spec: Spec, max_order: int, family: Family, free: Array, start: Array, tol: Array) -> Minimum:
    """Optimises the `free` coordinates, packed into as few slots as the largest candidate needs."""
    sample, held = in_basis(family.sample, family.basis.matrix), family.held
    count, n_slots = sample.nobs.astype(held.dtype), min(max_order, spec.n_arma) + len(family.constant) - 1
    rank = (free & (jnp.arange(len(free)) < jnp.arange(len(free))[:, None])).sum(1)
    slots = (free & (rank == jnp.arange(n_slots)[:, None])).astype(held.dtype)

    def expand(z: Array) -> Array:
        return jnp.where(free, (z[:, None] * slots).sum(0), held)

    def innovations(z: Array) -> gaussian.Innovations:
        return fitting.innovations_at(spec, likelihood.fast_innovations, expand(z), sample)

    def evaluate(z: Array) -> Evaluation:
        return fitting.within_precision(spec, expand(z), gaussian.gauss_newton(innovations, z, count))

    starts = (slots * start).sum(1)[None]
    found = minimize(Settings(tol=tol), evaluate, None, count, starts, wanted=jnp.bool_(True))
    return found._replace(x=expand(found.x), curvature=jnp.zeros(held.shape * 2, held.dtype))
