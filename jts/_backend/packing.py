"""Joins small arrays into one, since passing an array to XLA costs more than a short fit."""

import math
from collections import defaultdict
from collections.abc import Sequence
from types import EllipsisType
from typing import NamedTuple

import numpy as np

from jts._types import AnyArray, Namespace

_LARGEST_PACKED = 256  # A leaf with more numbers crosses alone, since packing it would cost a large copy.


class Leaf(NamedTuple):
    """One series' part of an array, whether each series has its own, and whether time comes first."""

    shape: tuple[int, ...]
    dtype: np.dtype
    mapped: bool
    timed: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Packing:
    """Converts between `leaves` and the fewer arrays, `packed`, that hold them. Empty leaves need none.

    Every array has a leading axis of rows, which is of length one unless it is mapped. `xp` is NumPy
    on the host and `jax.numpy` in the compiled program.
    """

    def __init__(self, leaves: Sequence[Leaf]) -> None:
        groups = defaultdict(list)
        for index, leaf in enumerate(leaves):
            if leaf.size:
                alone = leaf.timed or leaf.size > _LARGEST_PACKED
                groups[index if alone else (_carrier(leaf.dtype), leaf.mapped)].append(index)
        self.leaves, self._groups = leaves, list(groups.values())
        self.packed: list[Leaf] = []
        # For each leaf, this holds the position of its array, and its index within that.
        self._places: dict[int, tuple[int, tuple | EllipsisType]] = {}
        for position, group in enumerate(self._groups):
            first, width = leaves[group[0]], 0
            for index in group:
                columns = slice(width, width + leaves[index].size) if leaves[index].shape else width
                self._places[index] = position, np.s_[:, columns] if len(group) > 1 else ...
                width += leaves[index].size
            shared = first._replace(shape=(width,), dtype=_carrier(first.dtype))
            self.packed.append(shared if len(group) > 1 else first)

    def pack(self, xp: Namespace, arrays: Sequence[AnyArray]) -> list:
        def join(group: list[int], dtype: np.dtype) -> AnyArray:
            return xp.concatenate([arrays[i].reshape(-1, self.leaves[i].size) for i in group], 1, dtype=dtype)

        pairs = zip(self._groups, self.packed)
        return [join(group, leaf.dtype) if len(group) > 1 else arrays[group[0]] for group, leaf in pairs]

    def unpack(self, xp: Namespace, packed: Sequence[AnyArray], rows: int) -> list:
        arrays = []
        for index, (shape, dtype, mapped, _) in enumerate(self.leaves):
            if index not in self._places:
                arrays.append(xp.empty((rows if mapped else 1, *shape), dtype))
                continue
            position, where = self._places[index]
            array = packed[position][where]
            array = array.reshape(len(array), *shape) if len(shape) > 1 and where is not ... else array
            arrays.append(array != 0 if dtype.kind == "b" else array)
        return arrays


def _carrier(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.int32) if dtype.kind == "b" else dtype
