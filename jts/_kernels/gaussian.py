"""Gaussian likelihoods from standardised innovations and a log determinant."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend import loops, platforms
from jts._kernels.derivatives import push_forward, value_and_jacobian
from jts._kernels.floats import safe_sqrt
from jts._kernels.products import from_triangle, inner_products, row_sums
from jts._types import Tree

Innovations = tuple[Array, Array]


class Recursion(NamedTuple):
    """A filter as its steps, over stretches of a series that can run side by side.

    `step(state, (values, flags))` gives the next state, and vectors of standardised errors and of their
    variances. It is a `jax.tree_util.Partial` that holds the coefficients. The other fields
    have a leading axis of stretches, and the last three have time after that.
    """

    step: jax.tree_util.Partial
    state: Tree
    values: Tree
    flags: Tree
    wanted: Array

    def innovations(self) -> Innovations:
        def through(state: Tree, values: Tree, flags: Tree, wanted: Array) -> tuple[Array, Array]:
            return loops.scan(loops.masked(self.step), state, (wanted, (values, flags)))[1]

        errors, variances = _over_stretches(through)(*self[1:])
        logs = jnp.log(jnp.where(self.wanted[..., None], variances, 1))
        return errors.ravel(), row_sums(logs.ravel()[None])[0]


class Filter(Protocol):
    """A model with its series, for forward mode only."""

    def innovations(self) -> Innovations: ...

    def recursion(self) -> Recursion: ...


def condensed(filter: Filter) -> Innovations:
    """`filter.innovations()`, for a caller that needs only the sum of squares of the errors.

    Side by side, the errors are never stored. The result is then a single error with the same sum of squares.
    """
    if not platforms.current().side_by_side:
        return filter.innovations()
    recursion = filter.recursion()

    def add(carry: tuple, inputs: tuple) -> tuple[tuple, None]:
        state, (errors, variances) = loops.masked(recursion.step)(carry[0], inputs)
        logs = jnp.log(jnp.where(inputs[0], variances, 1))
        return (state, sum((jnp.stack([e * e, log]) for e, log in zip(errors, logs)), carry[1])), None

    def through(state: Tree, values: Tree, flags: Tree, wanted: Array) -> Array:
        zeros = jnp.zeros(2, jax.tree.leaves(state)[0].dtype)
        return loops.scan(add, (state, zeros), (wanted, (values, flags)))[0][1]

    squares, log_det = _over_stretches(through)(*recursion[1:]).sum(0)
    return safe_sqrt(squares)[None], log_det


def sum_of_squares(errors: Array) -> Array:
    """`errors @ errors`."""
    return inner_products(errors[None], errors[None])[0, 0]


def log_density(standardized: Array, log_variance: Array) -> Array:
    return -(math.log(2 * math.pi) + log_variance + standardized**2) / 2


def log_likelihood(innovations: Innovations, count: Array, variance: Array | float = 1.0) -> Array:
    """The log density of `count` points whose covariance is `variance` times the filter's."""
    errors, log_det = innovations
    constant = count * (math.log(2 * math.pi) + jnp.log(variance))
    # The derivative of a quotient squares the divisor, which can overflow. This makes the divisor one.
    unit = lax.stop_gradient(variance)
    return -(constant + log_det + sum_of_squares(errors) / unit / (variance / unit)) / 2


def profile_loss(innovations: Innovations, count: Array, variance: Array | None = None) -> Array:
    """Minus the log-likelihood, up to a constant, at the best overall variance unless a number is given."""
    errors, log_det = innovations
    return _loss_and_variance(sum_of_squares(errors), log_det, count, variance)[0]


def _loss_and_variance(
    squares: Array, log_det: Array, count: Array, given: Array | None
) -> tuple[Array, Array]:
    if given is None:
        return (count * jnp.log(squares / count) + log_det) / 2, squares / count
    variance = jnp.where(jnp.isnan(given), squares / count, given)
    return (count * (jnp.log(variance) - 1) + squares / variance + log_det) / 2, variance


class Moments(NamedTuple):
    """The inner products of the errors and their slopes, and the log determinant followed by its slopes."""

    products: Array
    log_det: Array


def moments(filter_at: Callable[[Array], Filter], x: Array) -> Moments:
    """What `gauss_newton` needs of a filter, in one forward pass with a tangent for each entry of `x`."""
    if platforms.current().side_by_side:
        return _moments_in_the_carry(lambda x: filter_at(x).recursion(), x)
    return moments_of_innovations(lambda x: filter_at(x).innovations(), x)


def moments_of_innovations(innovations: Callable[[Array], Innovations], x: Array) -> Moments:
    """`moments` from stored errors, which a CPU multiplies in vectors."""
    (errors, log_det), (slopes, log_det_slopes) = value_and_jacobian(innovations, x)
    cross = inner_products(errors[None], slopes)  # Stacking the errors on the slopes would copy them all.
    products = jnp.block([[sum_of_squares(errors), cross], [cross.T, inner_products(slopes, slopes)]])
    return Moments(products, _stacked(log_det, log_det_slopes))


def _moments_in_the_carry(recursion_at: Callable[[Array], Recursion], x: Array) -> Moments:
    """`moments` as running sums, with no output over time. Only a triangle of the products is carried."""

    def parts(x: Array) -> tuple[tuple, tuple]:
        recursion = recursion_at(x)
        return recursion[:3], recursion[3:]

    basis, size = jnp.eye(len(x), dtype=x.dtype), len(x) + 1
    (step, states, values), slopes, (flags, wanted) = push_forward(parts, (x,), (basis,), has_aux=True)

    def add(carry: tuple, inputs: tuple) -> tuple[tuple, None]:
        (state, state_slopes, sums), (values, value_slopes, flags, wanted) = carry, inputs

        def take(step: Callable, state: Tree, values: Tree) -> tuple:
            return loops.masked(step)(state, (wanted, (values, flags)))

        after, moved = push_forward(take, (step, state, values), (slopes[0], state_slopes, value_slopes))
        variances = jnp.where(wanted, after[1][1], 1)
        log_rows = _stacked(jnp.log(variances), moved[1][1] * (1 / variances))
        for errors, logs in zip(_stacked(after[1][0], moved[1][0]).T, log_rows.T):
            sums += jnp.concatenate([errors[i] * errors[i:] for i in range(size)] + [logs])
        return (after[0], moved[0], sums), None

    def through(state: Tree, state_slopes: Tree, values: Tree, value_slopes: Tree, *rest: Tree) -> Array:
        inputs = values, jax.tree.map(lambda x: jnp.moveaxis(x, 0, 1), value_slopes), *rest
        zeros = jnp.zeros(size * (size + 3) // 2, x.dtype)
        (_, _, sums), _ = loops.scan(add, (state, state_slopes, zeros), inputs)
        return sums

    state_slopes, value_slopes = jax.tree.map(lambda x: jnp.moveaxis(x, 0, 1), slopes[1:])
    sums = _over_stretches(through)(states, state_slopes, values, value_slopes, flags, wanted).sum(0)
    return Moments(from_triangle(sums, size), sums[-size:])


def _over_stretches(function: Callable) -> Callable:
    """`vmap` over stretches. A single one is a plain call, since axes of length one keep XLA from fusing."""

    def mapped(*args: Tree) -> Tree:
        if len(args[-1]) > 1:
            return jax.vmap(function)(*args)
        return jax.tree.map(lambda x: x[None], function(*jax.tree.map(lambda x: x[0], args)))

    return mapped


def _stacked(value: Array, slopes: Array) -> Array:
    return jnp.concatenate([value[None], slopes])


def gauss_newton(moments: Moments, count: Array, variance: Array | None = None) -> tuple[Array, Array, Array]:
    """`profile_loss`, its gradient and its Gauss-Newton curvature.

    The loss is a monotone function of the sum of squares of errors * exp(log_det / (2 count)).
    """
    products, log_det = moments
    loss, variance = _loss_and_variance(products[0, 0], log_det[0], count, variance)
    fit, spread = products[0, 1:] / variance, log_det[1:] / (2 * count)
    cross = (fit + count * spread / 2)[:, None] * spread
    curvature = products[1:, 1:] / variance + cross + cross.T
    return loss, fit + count * spread, curvature
