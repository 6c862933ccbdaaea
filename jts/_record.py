"""The base of parameters and results: frozen dataclass pytrees whose leading axes form a batch."""

import dataclasses
import math
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, dataclass_transform

import jax
import numpy as np

from jts._tables import names_along, record_frame

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")

SAVED_TYPES: dict[str, type] = {}


def saved(cls: type[T]) -> type[T]:
    """Lets `jts.load` rebuild a dataclass or named tuple. Its name becomes part of the format."""
    SAVED_TYPES[cls.__name__] = cls
    return cls


def axes(*names: str) -> Any:
    """Declares a field of a record with the names of its axes, batch axes aside."""
    return dataclasses.field(metadata={"axes": names})


@dataclass_transform(frozen_default=True, field_specifiers=(axes, dataclasses.field))
def record(cls: type[T]) -> type[T]:
    """Makes `cls` a frozen dataclass and a pytree."""
    frozen = dataclasses.dataclass(frozen=True, repr=False, eq=False)(cls)
    return saved(jax.tree_util.register_dataclass(frozen))


def _pick(leaf: Any, positions: Any) -> Any:
    if isinstance(leaf, jax.Array) and any(jax.typeof(leaf).sharding.spec):
        # On a mesh with explicit axes, JAX must be told where the result goes: to every device.
        sharding: Any = jax.typeof(leaf).sharding if isinstance(leaf, jax.core.Tracer) else leaf.sharding
        everywhere = jax.NamedSharding(sharding.mesh, jax.P())
        if leaf.size:
            return leaf.at[positions].get(out_sharding=everywhere)
        return np.zeros(leaf.shape, leaf.dtype)[positions]
    return leaf[positions]


class Batch:
    """Gives a pytree with a `batch_shape` a length, iteration and checked indexing."""

    # Labels ride beside the pytree: as static fields they would force a compilation per label set.
    _labels: Any = None

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The leading axes that run over series; empty for a single series."""
        return ()

    def _unlabelled(self) -> Self:
        return self

    def _labelled(self, labels: Any) -> Self:
        if labels is self._labels:
            return self
        copy = jax.tree.map(lambda leaf: leaf, self)
        object.__setattr__(copy, "_labels", labels)
        return copy

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        if not self.batch_shape:
            raise TypeError(f"This {type(self).__name__} is of one series, not of a batch.")
        return self.batch_shape[0]

    def __iter__(self) -> Iterator[Self]:
        arrays = self._unlabelled()
        return (self._take(position, arrays) for position in range(len(self)))

    def __getitem__(self, key: Any) -> Self:
        """Picks series by label, position, slice or mask. Integer labels go before positions."""
        size = len(self)
        has_labels = names_along(self._labels, "series") is not None
        if isinstance(key, tuple) and not has_labels:
            if len(key) > len(self.batch_shape):
                raise IndexError(f"{len(key)} indices for a batch of shape {self.batch_shape}.")
            np.broadcast_to(0, self.batch_shape)[key]
            return self._take(key)
        if has_labels:
            key = self._labels.locate(key)
        if isinstance(key, jax.core.Tracer):
            return self._take(key)
        if isinstance(key, str):
            raise KeyError(f"{key!r}: this batch has no labels; they come from a table's columns or ids.")
        if isinstance(key, slice) or np.ndim(key):
            return self._take(np.arange(size)[key])
        if not -size <= operator.index(key) < size:
            raise IndexError(f"Index {key} is out of range for a batch of {size} series.")
        return self._take(operator.index(key) % size)

    def _take(self, positions: Any, arrays: Self | None = None) -> Self:
        taken = jax.tree.map(lambda leaf: _pick(leaf, positions), arrays or self._unlabelled())
        return taken if self._labels is None else taken._labelled(self._labels.take(positions))

    def _describe_batch(self) -> str:
        count = math.prod(self.batch_shape)
        shape = f" in shape {self.batch_shape}" if len(self.batch_shape) > 1 else ""
        return f"{count:,} series{shape}"


class Record(Batch):
    """A result whose fields are arrays with named axes, or pandas objects if the data was one."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field]]
    _arrays: Any = None
    _one_row_per_series: ClassVar[bool] = False

    def _axes(self) -> dict[str, tuple[str, ...]]:
        return {field.name: field.metadata["axes"] for field in dataclasses.fields(self)}

    @property
    def batch_shape(self) -> tuple[int, ...]:
        name, names = next(iter(self._axes().items()))
        shape = np.shape(getattr(self._arrays or self, name))
        return shape[: len(shape) - len(names)]

    def _unlabelled(self) -> Self:
        return self if self._arrays is None else self._arrays

    def _labelled(self, labels: Any) -> Self:
        if labels is None or any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(self)):
            return self
        fields = {k: labels.attach(getattr(self, k), names) for k, names in self._axes().items()}
        copy = dataclasses.replace(self, **fields)
        object.__setattr__(copy, "_labels", labels)
        object.__setattr__(copy, "_arrays", self)
        return copy

    def to_frame(self) -> "pd.DataFrame":
        """The result as a pandas table, with a column for each quantity."""
        return record_frame(self._unlabelled(), self._labels)

    def __repr__(self) -> str:
        arrays = self._unlabelled()
        parts = [self._describe_batch()]
        for name, names in self._axes().items():
            value = getattr(arrays, name)
            if not hasattr(value, "shape"):
                return f"{type(self).__name__}({vars(self)})"
            if value.size > 6 or isinstance(value, jax.core.Tracer):
                parts.append(f"{name}=<{' x '.join(map(str, value.shape))}>")
            elif value.size or not names:
                text = np.array2string(np.asarray(value), precision=4, separator=", ")
                parts.append(f"{name}={' '.join(text.split())}")
        return f"{type(self).__name__}({', '.join(parts)})"


class Parameters(Record):
    """A record that goes back into a model, so that edits to its pandas fields must count."""

    _one_row_per_series = True

    def _unlabelled(self) -> Self:
        if self._arrays is None:
            return self
        fields = {
            name: self._labels.detach(getattr(self, name), getattr(self._arrays, name), names, name)
            for name, names in self._axes().items()
        }
        return dataclasses.replace(self._arrays, **fields)
