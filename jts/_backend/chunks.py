"""Runs host data in chunks, on every core or on an accelerator.

One compiled program serves any number of series and a range of lengths, the working set stays in
cache, and memory beyond the results does not grow with the panel.
"""

import math
import threading
from collections.abc import Callable, Iterable, Sequence

import jax
import numpy as np
from jax.tree_util import PyTreeDef
from tqdm.auto import tqdm

from jts._backend import blas, interrupts, placement, platforms, threads
from jts._backend.packing import Leaf
from jts._backend.programs import Job, Limits, Program, compile_job

_CPU_CHUNK_BYTES = 9 << 18  # A larger chunk leaves the cache, and a smaller one takes more calls.
# Quick work takes many series a call, to spread the cost of the call.
_QUICK = Limits(bytes=_CPU_CHUNK_BYTES, rows=4096, width=256)
_LONE = _QUICK._replace(rows=1)  # A single series has no use for spare rows.
# Slow work takes small chunks, so that the cores finish at about the same time.
_SLOW = Limits(bytes=_CPU_CHUNK_BYTES, rows=64, width=1)
# An accelerator needs many series at once to be busy.
_ACCELERATOR = Limits(bytes=1 << 30, rows=1 << 17, width=1 << 17)
_ALIGNMENT = 64  # XLA reads a host array without a copy if its address is a multiple of this.
_SMALLEST_ALIGNED_BYTES = 1 << 14  # A smaller array is cheap to copy, and so not worth aligning.


class _ProgressBar(tqdm):
    """A bar with no lasting effect on the process.

    tqdm's own lock would fix the start method of `multiprocessing`, and its monitor would outlive the call.
    """

    _lock = threading.RLock()
    monitor_interval = 0


def run(
    job: Job,
    device: jax.Device,
    arrays: Sequence[np.ndarray],
    count: int,
    padding: int,
    slow: bool,
    into: np.ndarray | None,
) -> tuple[list[np.ndarray], PyTreeDef]:
    """Applies the job to `count` series, and returns the leaves of the results and their tree.

    Every array has a leading axis of series, of length one if they all share it. Timed ones are
    `padding` points shorter than the job says, and so are timed results.
    """
    platform = placement.platform_of(device)
    program = compile_job(job, _limits(count, slow, platform.side_by_side), device, platform)
    placement.require_host_memory(count * program.result_bytes)
    inputs = program.arguments.pack(np, arrays)
    outputs = [
        _aligned_empty((count, *_unpadded(leaf, padding)), leaf.dtype) if index or into is None else into
        for index, leaf in enumerate(program.results.packed)
    ]

    wanted_flags = _WantedFlags(program)

    def work(spans: Iterable[slice], report: Callable[[int], object] = lambda _: None) -> None:
        stages = [_StagingBuffer(*pair, program) for pair in zip(inputs, program.arguments.packed)]
        with jax.enable_x64(job.dtype == np.float64), jax.disable_jit(False), platforms.unchecked():
            for span in spans:
                size = span.stop - span.start
                wanted = wanted_flags.for_count(size)
                if wanted_flags.are_cancelled:
                    return
                results = program.call(wanted, *(stage.load(span) for stage in stages))
                for output, result, leaf in zip(outputs, results, program.results.packed):
                    rows = np.asarray(interrupts.when_ready(result))[:size]
                    output[span] = rows[:, padding:] if leaf.timed else rows
                report(size)

    def run_all() -> None:
        workers = threads.cores() if count > program.width and not platform.side_by_side else 1
        spans = _spans(count, program, workers)
        if len(spans) < 2:
            work(spans)
            return
        bar = _ProgressBar(
            total=count, unit=" series", delay=2, miniters=1, leave=False, disable=None if slow else True
        )
        with bar, blas.one_thread(program.blas):
            threads.share_out(spans, lambda queue: work(queue, bar.update), min(workers, len(spans)))

    try:
        # XLA runs a thread's programs in order, and this thread's last one may still be running.
        interrupts.in_background(run_all) if interrupts.is_work_abandoned() else run_all()
    except BaseException:
        wanted_flags.cancel()
        raise
    return program.results.unpack(np, outputs, count), program.result_tree


def _limits(count: int, slow: bool, side_by_side: bool) -> Limits:
    if side_by_side:
        return _ACCELERATOR._replace(rows=min(_ACCELERATOR.rows, 1 << (count - 1).bit_length()))
    if slow:
        return _SLOW
    return _LONE if count == 1 else _QUICK


def _spans(count: int, program: Program, workers: int) -> list[slice]:
    """Cuts the series into even parts that fit a chunk, the same number for each worker."""
    parts = workers * math.ceil(count / (workers * program.rows))
    size = program.width * math.ceil(count / (parts * program.width)) if count else 1
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def _unpadded(leaf: Leaf, padding: int) -> tuple[int, ...]:
    return (leaf.shape[0] - padding, *leaf.shape[1:]) if leaf.timed else leaf.shape


def _aligned_empty(shape: Sequence[int], dtype: np.dtype, however_small: bool = False) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    if size < _SMALLEST_ALIGNED_BYTES and not however_small:
        return np.empty(shape, dtype)
    raw = np.empty(size + _ALIGNMENT, np.uint8)
    offset = -raw.ctypes.data % _ALIGNMENT
    return raw[offset : offset + size].view(dtype).reshape(shape)


class _WantedFlags:
    """Flags for the parts of a chunk that are wanted.

    A running program reads them from host memory, so clearing them stops it after its present series.
    """

    def __init__(self, program: Program) -> None:
        self.width, self.parts, self.are_cancelled = program.width, program.rows // program.width, False
        self._by_thread: dict[int, np.ndarray] = {}

    def for_count(self, count: int) -> np.ndarray:
        flags = _aligned_empty((self.parts + 1,), np.dtype(bool), however_small=self.parts > 1)
        flags.fill(False)
        flags[: -(-count // self.width)] = True
        self._by_thread[threading.get_ident()] = flags
        return flags

    def cancel(self) -> None:
        self.are_cancelled = True
        for flags in list(self._by_thread.values()):
            flags.fill(False)


class _StagingBuffer:
    """A reusable buffer that gives one argument its compiled shape; padding is NaN."""

    def __init__(self, array: np.ndarray, leaf: Leaf, program: Program) -> None:
        self.array, self.leaf, self.width = array, leaf, program.width
        self.buffer = _aligned_empty((program.rows if leaf.mapped else 1, *leaf.shape), leaf.dtype)
        if not leaf.mapped:
            self._fill(array)

    def load(self, span: slice) -> np.ndarray:
        if self.leaf.mapped:
            self._fill(self.array[span])
        return self.buffer

    def _fill(self, rows: np.ndarray) -> None:
        target, blank = self.buffer[: len(rows)], np.nan if self.leaf.dtype.kind == "f" else 0
        if self.leaf.timed:
            target[:, : -rows.shape[1]] = blank
            target = target[:, -rows.shape[1] :]
        target[...] = rows
        self.buffer[len(rows) :][: -len(rows) % self.width] = blank
