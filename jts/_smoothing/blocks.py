"""Cuts one long series into overlapping blocks, so that a function with a short memory uses every core."""

from collections.abc import Callable

import numpy as np
from jax import Array

from jts._backend.programs import padded_length
from jts._execution.execute import Bound, Operand, run
from jts._frames.data import Data
from jts._types import AnyArray

_FEWEST_BLOCKS = 64  # A series with fewer blocks is done in one piece, since cutting it has a fixed cost.
_SEAM = 8  # Neighbouring blocks must agree at this many points, so that they do not agree by chance.
_WIDTH_PER_LEAD = 6  # A block is this many times its overlap, which bounds the share of repeated work.
_NARROWEST_BLOCK = 4096  # In narrower blocks, the cost of each block would outweigh that of its points.
_ROUNDING_MARGIN = 256  # Results that differ by fewer rounding units count as agreeing.


def run_in_blocks(
    function: Callable, static: tuple, data: Data, *others: Operand, memory: int | None
) -> AnyArray:
    """`run` for a result over time that should depend on only the last `memory` points.

    Each block starts that many points early. If its results at the end of those differ from the previous
    block's, as after a long gap or a huge value, the series is done again in one piece.
    """
    if memory is not None and isinstance(data.values, np.ndarray) and data.values.size == data.length:
        lead = padded_length(memory + _SEAM)
        width = padded_length(max(_WIDTH_PER_LEAD * lead, _NARROWEST_BLOCK))
        constant = all(isinstance(x.tree, np.ndarray) and not x.batch for x in others)
        if constant and data.length >= _FEWEST_BLOCKS * width:
            result = _joined(Bound(function, static), data.values.ravel(), others, lead, width)
            if result is not None:
                return result.reshape(data.values.shape)
    return run(function, static, data.operand, *others, timed_results=True)


def _joined(function: Bound, y: np.ndarray, others: tuple, lead: int, width: int) -> np.ndarray | None:
    def apply(blocks: np.ndarray, into: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        return run(_of_block, (function, lead), Operand(blocks, blocks.shape[:1]), *others, into=into)

    stride, result = width - lead, np.empty_like(y)
    head = stride + len(y) % stride
    windows = np.lib.stride_tricks.sliding_window_view
    padded = np.pad(y[:head], (lead + 2 * stride - head, 0), constant_values=np.nan)
    first, (_, first_seam) = apply(windows(padded, width)[::stride])
    result[:head] = first.ravel()[-head:]
    rest, seams = apply(windows(y[head - lead :], width)[::stride], result[head:].reshape(-1, stride))

    before = np.concatenate([first[:, -_SEAM:], rest[:-1, -_SEAM:]])
    scale = np.nan_to_num(np.fmax.reduce(np.abs(before), 1, keepdims=True), posinf=0)
    rounding = _ROUNDING_MARGIN * np.finfo(y.dtype).eps * scale
    agree = np.isclose(np.vstack([first_seam, seams]), before, 0, rounding, equal_nan=True).all()
    return result if agree else None


def _of_block(function: Bound, lead: int, block: Array, *others: Array) -> tuple[Array, Array]:
    values = function(block, *others)
    return values[lead:], values[lead - _SEAM : lead]
