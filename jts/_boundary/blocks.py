"""Cuts one long series into overlapping blocks, so that a function with a short memory uses every core."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from jts._boundary import chunks
from jts._boundary.data import Data
from jts._boundary.execute import Operand

_SHORTEST = 1 << 20


def in_blocks(function: Callable[[Operand], Any], data: Data, memory: int | None) -> Any:
    """`function(data.operand)`, whose results should depend on only the last `memory` points.

    Each block starts `memory` points early. If its result at the last of those differs from the previous
    block's, as after a long gap or a huge value, the series is done again in one piece.
    """
    y, width = data.values, chunks.padded_length(max(6 * (memory or 0), 3072))
    if (
        memory is None
        or not isinstance(y, np.ndarray)
        or y.size != data.length
        or y.size < max(_SHORTEST, 64 * width)
    ):
        return function(data.operand)
    y, memory = y.ravel(), max(memory, 8)
    stride, at_once = width - memory, chunks.rows_in_chunk(2 * width * y.itemsize)
    head = memory + (len(y) - memory) % stride
    blocks = np.lib.stride_tricks.sliding_window_view(y[head - memory :], width)[::stride]
    result, seams = np.empty_like(y), np.empty(len(blocks), y.dtype)
    first = np.pad(y[:head], (width - head, 0), constant_values=np.nan)
    result[:head] = function(Operand(first[None], (1,), timed=True))[0, -head:]

    def work(starts: Iterable[int]) -> None:
        for start in starts:
            span = slice(start, start + at_once)
            values = function(Operand(blocks[span], blocks[span].shape[:1], timed=True))
            result[head:].reshape(-1, stride)[span] = values[:, memory:]
            seams[span] = values[:, memory - 1]

    chunks.share_out(range(0, len(blocks), at_once), work, chunks.cores())
    scale = np.nan_to_num(np.fmax.reduce(np.abs(blocks[:, memory - 8 : memory]), 1), posinf=0)
    rounding = 64 * np.finfo(y.dtype).eps * scale
    if not np.isclose(seams, result[head - 1 : -1 : stride], 0, rounding, equal_nan=True).all():
        return function(data.operand)
    return result.reshape(data.values.shape)
