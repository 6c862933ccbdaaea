"""The base of parameters and results: frozen dataclass pytrees whose leading axes form a batch.

Labels ride beside the pytree, since as static fields they would force a compilation for each set of them.
Only the functions of this module touch them.
"""

import dataclasses
import math
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform

import jax
import numpy as np

from jts._tables import AnyLabels, axes_of, names_along, record_frame

if TYPE_CHECKING:
    import pandas as pd

_MOST_SHOWN = 6  # A `repr` gives the shape of a field with more entries.


def axes(*names: str) -> Any:
    """Declares a field of a record with the names of its axes, batch axes aside."""
    return dataclasses.field(metadata={"axes": names})


def parameter(*axes: str, low: float | None = None, high: float | None = None) -> Any:
    """Declares a field of `Parameters`.

    Args:
        *axes: A name for each axis, if it is not a single number. Tables number an "order" axis by lag,
            and a model takes regressors if a field has a "regressor" axis.
        low: A bound that every entry stays above.
        high: One that it stays below.
    """
    if low is not None and high is not None and not low < high:
        raise ValueError(f"`low` must be less than `high`; got {low} and {high}.")
    return dataclasses.field(metadata={"axes": axes, "bounds": (low, high)})


@dataclass_transform(frozen_default=True, field_specifiers=(axes, parameter, dataclasses.field))
class Batch:
    """Makes each subclass a frozen dataclass and a pytree, with a length, iteration and checked indexing."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field]]
    _labels: ClassVar[Any] = None  # `with_labels` sets these two on an instance.
    _arrays: ClassVar[Any] = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True, repr=False, eq=False)(cls))

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The leading axes that run over series; empty for a single series."""
        return ()

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        if not self.batch_shape:
            raise TypeError(f"This {type(self).__name__} is of one series, not of a batch.")
        return self.batch_shape[0]

    def __iter__(self) -> Iterator[Self]:
        arrays = without_labels(self)
        return (_take(arrays, self._labels, position) for position in range(len(self)))

    def __getitem__(self, key: Any) -> Self:
        """Picks series by label, position, slice or mask. Integer labels go before positions."""
        size = len(self)
        has_labels = names_along(self._labels, "series") is not None
        if isinstance(key, tuple) and not has_labels:
            if len(key) > len(self.batch_shape):
                raise IndexError(f"{len(key)} indices for a batch of shape {self.batch_shape}.")
            np.broadcast_to(0, self.batch_shape)[key]
            return take_series(self, key)
        if has_labels:
            key = self._labels.locate(key)
        if isinstance(key, jax.core.Tracer):
            return take_series(self, key)
        if isinstance(key, str):
            raise KeyError(f"{key!r}: this batch has no labels; they come from a table's columns or ids.")
        if isinstance(key, slice) or np.ndim(key):
            return take_series(self, np.arange(size)[key])
        if not -size <= operator.index(key) < size:
            raise IndexError(f"Index {key} is out of range for a batch of {size} series.")
        return take_series(self, operator.index(key) % size)


class Record(Batch):
    """A result whose fields are arrays with named axes, or pandas objects if the data was one."""

    one_row_per_series: ClassVar[bool] = False

    @property
    def batch_shape(self) -> tuple[int, ...]:
        name, names = next(iter(axes_of(self).items()))
        shape = np.shape(getattr(self._arrays or self, name))
        return shape[: len(shape) - len(names)]

    def to_frame(self) -> "pd.DataFrame":
        """The result as a pandas table, with a column for each quantity."""
        return record_frame(without_labels(self), self._labels)

    def __repr__(self) -> str:
        arrays = without_labels(self)
        parts = [describe_batch(self.batch_shape)]
        for name, names in axes_of(self).items():
            value = getattr(arrays, name)
            if not hasattr(value, "shape"):
                return f"{type(self).__name__}({vars(self)})"
            if value.size > _MOST_SHOWN or isinstance(value, jax.core.Tracer):
                parts.append(f"{name}=<{' x '.join(map(str, value.shape))}>")
            elif value.size or not names:
                text = np.array2string(np.asarray(value), precision=4, separator=", ")
                parts.append(f"{name}={' '.join(text.split())}")
        return f"{type(self).__name__}({', '.join(parts)})"


class Parameters(Record):
    """The base of a model's parameters. A subclass is a frozen dataclass and a pytree.

    Example:
        >>> class Decay(jts.Parameters):
        ...     level: jax.Array
        ...     rate: jax.Array = jts.parameter(low=0, high=1)
    """

    one_row_per_series = True


def labels_of(batch: object) -> AnyLabels:
    """The `Labels` or `Names` of a result; None if it has none."""
    return batch._labels if isinstance(batch, Batch) else None


def with_labels[B: Batch](batch: B, labels: AnyLabels) -> B:
    """A copy with these labels. The fields of a concrete `Record` become pandas data if the labels are."""
    if not isinstance(batch, Record):
        copy = batch if labels is batch._labels else dataclasses.replace(batch)
    elif labels is None or any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(batch)):
        return batch
    else:
        fields = {name: labels.attach(getattr(batch, name), axes) for name, axes in axes_of(batch).items()}
        copy = dataclasses.replace(batch, **fields)
        object.__setattr__(copy, "_arrays", batch)
    object.__setattr__(copy, "_labels", labels)
    return copy


def without_labels[B: Batch](batch: B) -> B:
    """A record with plain arrays. Parameters go back into a model, so edits to their tables count."""
    arrays = batch._arrays or batch
    if arrays is batch or not isinstance(batch, Parameters):
        return arrays
    fields = {
        name: batch._labels.detach(getattr(batch, name), getattr(arrays, name), axes, name)
        for name, axes in axes_of(batch).items()
    }
    return dataclasses.replace(arrays, **fields)


def take_series[B: Batch](batch: B, positions: Any) -> B:
    return _take(without_labels(batch), batch._labels, positions)


def describe_batch(shape: tuple[int, ...]) -> str:
    return f"{math.prod(shape):,} series" + (f" in shape {shape}" if len(shape) > 1 else "")


def _take[B: Batch](arrays: B, labels: AnyLabels, positions: Any) -> B:
    taken = jax.tree.map(lambda leaf: _pick(leaf, positions), arrays)
    return taken if labels is None else with_labels(taken, labels.take(positions))


def _pick(leaf: Any, positions: Any) -> Any:
    if isinstance(leaf, jax.Array) and any(jax.typeof(leaf).sharding.spec):
        # On a mesh with explicit axes, JAX must be told where the result goes: to every device.
        sharding: Any = jax.typeof(leaf).sharding if isinstance(leaf, jax.core.Tracer) else leaf.sharding
        everywhere = jax.NamedSharding(sharding.mesh, jax.P())
        if leaf.size:
            return leaf.at[positions].get(out_sharding=everywhere)
        return np.zeros(leaf.shape, leaf.dtype)[positions]
    return leaf[positions]
