"""The methods that the author of a model writes, and how the engine calls them."""

import abc
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from jts._backend.indexing import stretch
from jts._kernels.masks import first_true
from jts._record import Parameters
from jts._tables import axes_of
from jts._types import Regressors, Series, Tree
from jts.core.distributions import Distribution
from jts.core.stepwise import bounds

_NOMINAL_LENGTH = 32  # Of the series from which shapes are found when there is no data.


class Candidate[P: Parameters](NamedTuple):
    """A start, with the names of the fields that stay as they are in it. One that holds NaN is skipped."""

    params: P
    held: tuple[str, ...] = ()


class Recursion[P: Parameters](abc.ABC):
    """The part of a `LikelihoodModel` that its author writes, for one series and in JAX."""

    params_type: ClassVar[Any]
    forecast_paths: ClassVar[int | None] = 1200

    @property
    def constants(self) -> Mapping[str, float]:
        """Optional: the fields of the parameters that this model lacks, with values that turn them off."""
        return {}

    @abc.abstractmethod
    def starting_params(self, y: Series, exog: Regressors) -> P | list[P] | list[Candidate[P]]:
        """Where the search begins, or a list of places to try, among which AICc chooses.

        `y`, (T,), begins with its first observation. It is NaN in its gaps and may end in NaN as padding, so
        use `jnp.nanmean` and the like, and not its length. `exog` is (T, m), and zero where `y` is NaN.
        """

    @abc.abstractmethod
    def first_state(self, params: P, y: Series, exog: Regressors) -> Tree:
        """The state before the first observation, as any pytree. The data is as in `starting_params`."""

    @abc.abstractmethod
    def step(self, params: P, state: Tree, y: Array, exog: Array) -> tuple[Distribution, Tree]:
        """The distribution of the next point, and the state once that point has turned out to be `y`.

        `y` is a number, never NaN, on which the distribution must not depend. `exog` is (m,).
        """

    def step_through_gap(self, params: P, state: Tree, exog: Array) -> Tree | None:
        """Optional: the state after a missing point. By default that point is taken to equal its mean."""
        return None

    def from_raw(self, raw: P) -> P:
        """Valid parameters from any real numbers in the same record.

        By default each field is mapped between the bounds of its `jts.parameter`. For a constraint that joins
        several, override this and `to_raw`, and still declare the bounds.
        """
        return bounds.constrained(raw)

    def to_raw(self, params: P) -> P:
        """Inverts `from_raw`."""
        return bounds.unconstrained(params)

    def log_densities(self, params: P, y: Series, exog: Regressors) -> Array | None:
        """Optional: a faster way to the log density of every point, (T,), for the search and its errors.

        The data is as in `starting_params`. The results for missing points are ignored.
        """
        return None

    def information(self, params: P, y: Series, exog: Regressors) -> Array | None:
        """Optional: a curvature for the search, such as Fisher's information, over the flattened `params`.

        By default it is estimated from the slopes of the points' log densities.
        """
        return None


class Points(NamedTuple):
    """A stretch of data with zeros in the place of NaN. An `observed` point has all its regressors."""

    y: Array
    exog: Array
    observed: Array


def points_of(y: Series, exog: Regressors) -> Points:
    observed = jnp.isfinite(y) & jnp.isfinite(exog).all(1)
    return Points(jnp.where(observed, y, 0), jnp.where(jnp.isfinite(exog), exog, 0), observed)


def for_author(points: Points) -> tuple[Array, Array]:
    """`y` and `exog` as `Recursion.starting_params` describes them."""
    length, start = len(points.y), first_true(points.observed)

    def from_start(rows: Array, fill: float) -> Array:
        rows = jnp.where(points.observed, rows, fill)
        return stretch(jnp.concatenate([rows, jnp.full_like(rows, fill)], -1), start, length)

    return from_start(points.y, jnp.nan), from_start(points.exog.T, 0).T


def starts_of[P: Parameters](model: Recursion[P], y: Series, exog: Regressors) -> list[Candidate[P]]:
    """The author's starting parameters as arrays of the data's dtype."""
    found, starts = model.starting_params(y, exog), []
    for start in found if isinstance(found, list) else [found]:
        params, held = start if isinstance(start, Candidate) else (start, ())
        if not isinstance(params, model.params_type):
            raise TypeError(f"`starting_params` must return {model.params_type.__name__}; got {params!r}.")
        fields = {name: jnp.asarray(getattr(params, name), y.dtype) for name in axes_of(params)}
        for name, axes in axes_of(params).items():
            if fields[name].ndim != len(axes):
                raise ValueError(
                    f"`starting_params` gave `{name}` the shape {fields[name].shape}, but its field has "
                    f"the axes {axes}. Name each axis, as in `{name}: Array = jts.parameter('order')`."
                )
        starts.append(Candidate(type(params)(**fields), held))
    return starts


def nominal_data(n_exog: int, dtype: jax.typing.DTypeLike) -> tuple[Array, Array]:
    """Zeros, for an author's method when there is no data."""
    return jnp.zeros(_NOMINAL_LENGTH, dtype), jnp.zeros((_NOMINAL_LENGTH, n_exog), dtype)


def first_state[P: Parameters](model: Recursion[P], params: P, y: Series, exog: Regressors) -> Array:
    """The engine keeps a state as one real vector, which it can differentiate and save whatever its type."""
    return ravel_pytree(model.first_state(params, y, exog))[0].astype(y.dtype)


class Stepper[P: Parameters](NamedTuple):
    """A model's steps on flattened states."""

    model: Recursion[P]
    unflatten: Callable[[Array], Tree]

    @classmethod
    def of(cls, model: Recursion[P], params: P, exog: Regressors) -> "Stepper[P]":
        types = jax.eval_shape(
            lambda x: model.first_state(x, *nominal_data(exog.shape[1], exog.dtype)), params
        )
        like = jax.tree.map(lambda x: jnp.zeros(x.shape, exog.dtype), types)
        unflatten = ravel_pytree(like)[1]

        def restore(flat: Array) -> Tree:
            return jax.tree.map(
                lambda x, kind: x if kind.dtype.kind == "f" else x.astype(kind.dtype), unflatten(flat), types
            )

        return cls(model, restore)

    def distribution(self, params: P, state: Array, exog: Array) -> Distribution:
        return self.model.step(params, self.unflatten(state), jnp.zeros((), state.dtype), exog)[0]

    def after(self, params: P, state: Array, y: Array, exog: Array) -> Array:
        return self._flattened(self.model.step(params, self.unflatten(state), y, exog)[1], state)

    def take(self, params: P, state: Array, point: Points) -> tuple[Array, Array]:
        """The state after a point that may be missing, and the point's log density, or zero."""
        distribution = self.distribution(params, state, point.exog)
        y = jnp.where(point.observed, point.y, distribution.mean).astype(state.dtype)
        following = self.after(params, state, y, point.exog)
        skipped = self.model.step_through_gap(params, self.unflatten(state), point.exog)
        if skipped is not None:
            following = jnp.where(point.observed, following, self._flattened(skipped, state))
        return following, jnp.where(point.observed, distribution.log_prob(y), 0).astype(state.dtype)

    def scored(self, params: P, state: Array, point: Points) -> tuple[Array, Array, Array | None]:
        """`take`, and the distribution's `fisher_factors` if it has them."""
        factors = getattr(self.distribution(params, state, point.exog), "fisher_factors", None)
        return *self.take(params, state, point), factors and jnp.where(point.observed, factors(), 0).astype(
            state.dtype
        )

    def _flattened(self, tree: Tree, before: Array) -> Array:
        wanted, given = (jax.tree.map(jnp.shape, x) for x in (self.unflatten(before), tree))
        if wanted != given:
            raise TypeError(f"Each state must have the shapes of the first, {wanted}; got {given}.")
        return ravel_pytree(jax.tree.map(lambda x: jnp.asarray(x, before.dtype), tree))[0].astype(
            before.dtype
        )
