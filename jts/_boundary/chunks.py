"""Runs host data in chunks of one fixed shape, on every core.

One compiled program serves any number of series and a range of lengths, the working set stays in
cache, and memory beyond the results does not grow with the panel.
"""

import functools
import math
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

_CPU_CHUNK = 7 << 18, 256  # The most bytes and the most series in a chunk.
_SLOW_ROWS = 64  # Fewer for fits, whose padding is not quite free.
_ACCELERATOR_CHUNK = 1 << 30, 1 << 17
_LARGEST_PACKED = 256
_ALIGNMENT = 64  # XLA reads an aligned host array where it lies.


class Job(NamedTuple):
    """A function of one series, and for each argument whether it is batched and has a time axis."""

    kernel: Callable
    mapped: tuple[bool, ...]
    timed: tuple[bool, ...]
    dtype: np.dtype
    timed_results: Any


class _Program(NamedTuple):
    """Compiled code for `rows` series, with the shapes of one series' results.

    `groups` lists the results in each output: small ones of a dtype share one, since every array that
    crosses over costs more than a short fit's arithmetic.
    """

    call: Callable
    outputs: list[Any]
    rows: int
    results: list[Any]
    timed: list[bool]
    groups: list[list[int]]
    tree: Any
    blas: ThreadpoolController


def padded_length(length: int) -> int:
    """The next compiled length: two an octave, or sixteen where the waste would outweigh compiling.

    Long rows get eight more places, since a power of two would map them all to one cache set.
    """
    if length == 1:
        return 1
    extra = 8 * (length > 384)
    step = 1 << max((length - extra).bit_length() - (2 if length < 1 << 13 else 5), 0)
    return max(-(-(length - extra) // step) * step, 32) + extra


def rows_in_chunk(row_bytes: int, most_bytes: int = _CPU_CHUNK[0], most_rows: int = _CPU_CHUNK[1]) -> int:
    """The power of two of series that fit, given the bytes of one's arguments and results."""
    return 1 << max(min(most_bytes // max(row_bytes, 1), most_rows), 1).bit_length() - 1


def cores() -> int:
    """The number of cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def aligned_empty(shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    if size < 1 << 14:
        return np.empty(shape, dtype)
    raw = np.empty(size + _ALIGNMENT, np.uint8)
    offset = -raw.ctypes.data % _ALIGNMENT
    return raw[offset : offset + size].view(dtype).reshape(shape)


def run(job: Job, trees: Sequence[Any], batch: tuple[int, ...], progress: bool) -> Any:
    """Applies the job to each series of `trees`, whose leaves are NumPy arrays."""
    count, arrays, types, flags, padding = math.prod(batch), [], [], [], 0
    for tree, mapped, timed in zip(trees, job.mapped, job.timed):
        for array in jax.tree.leaves(tree):
            shape = array.shape[len(batch) :] if mapped else array.shape
            arrays.append(array.reshape(count, *shape) if mapped else array[None])
            if timed:
                padding = padded_length(shape[0]) - shape[0]
                shape = (shape[0] + padding, *shape[1:])
            types.append((shape, job.dtype if array.dtype.kind == "f" else array.dtype))
            flags.append((mapped, timed))

    device = jax.default_device.value
    on_cpu = getattr(device, "platform", device or jax.default_backend()) == "cpu"
    most_bytes, most_rows = _CPU_CHUNK if on_cpu else _ACCELERATOR_CHUNK
    most_rows = _SLOW_ROWS if on_cpu and progress else most_rows
    most_rows = most_rows if on_cpu and batch else min(most_rows, 1 << (count - 1).bit_length())
    mapped_leaves = tuple(mapped for mapped, _ in flags)
    signature = jax.tree.structure(trees), tuple(types), mapped_leaves
    with jax.enable_x64(job.dtype == np.float64), jax.disable_jit(False):
        program = _compile(job, signature, most_bytes, most_rows, device)
    timed_outputs = [program.timed[group[0]] for group in program.groups]
    gathered = [
        aligned_empty((count, x.shape[1] - padding * timed, *x.shape[2:]), x.dtype)
        for x, timed in zip(program.outputs, timed_outputs)
    ]

    def work(spans: Iterable[slice], report: Callable[[int], Any] = lambda _: None) -> None:
        inputs = [_Staging(*x, program.rows, padding) for x in zip(arrays, types, flags)]
        with jax.enable_x64(job.dtype == np.float64), jax.disable_jit(False):
            for span in spans:
                outputs = program.call(*(staging.load(span) for staging in inputs))
                for whole, output, timed in zip(gathered, outputs, timed_outputs):
                    whole[span] = np.asarray(output)[: span.stop - span.start, padding * timed :]
                report(span.stop - span.start)

    workers = min(cores(), count) if on_cpu and batch else 1
    # Slow work is shared even if it would fit in one chunk.
    size = min(program.rows, -(-count // workers)) if progress and workers > 1 else program.rows
    spans = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    if len(spans) < 2:
        work(spans)
    else:
        bar = tqdm(total=count, unit=" series", delay=2, leave=False, disable=None if progress else True)
        with bar, program.blas.limit(limits=1):  # Its own threads would only compete with ours.
            share_out(spans, lambda queue: work(queue, bar.update), workers)
    return _unpack(program, gathered, batch)


def _unpack(program: _Program, outputs: Sequence[np.ndarray], batch: tuple[int, ...]) -> Any:
    leaves = {}
    for group, output in zip(program.groups, outputs):
        start = 0
        for index in group:
            result = program.results[index]
            if program.timed[index]:
                leaves[index] = output.reshape(batch + output.shape[1:])
            else:
                leaves[index] = np.ascontiguousarray(output[:, start : start + result.size]).reshape(
                    batch + result.shape
                )
            start += result.size
    return jax.tree.unflatten(program.tree, [leaves[index] for index in range(len(leaves))])


def share_out(tasks: Sequence[Any], work: Callable[[Iterable[Any]], None], workers: int) -> None:
    """Calls `work` in several threads, this one among them, with one queue of tasks."""
    queue, stopped = iter(tasks), threading.Event()

    def drain() -> None:
        try:
            work(task for task in queue if not stopped.is_set())
        except BaseException:  # An interrupt must not wait for the rest of the panel.
            stopped.set()
            raise

    with ThreadPoolExecutor(max(workers - 1, 1), "jts") as pool:
        helpers = [pool.submit(drain) for _ in range(workers - 1)]
        drain()
        for helper in helpers:
            helper.result()


class _Staging:
    """A reusable buffer that gives one argument its compiled shape; padding is NaN."""

    def __init__(
        self, array: np.ndarray, type_: tuple, flags: tuple[bool, bool], rows: int, padding: int
    ) -> None:
        (shape, dtype), (self.mapped, timed) = type_, flags
        self.array, self.blank = array, np.nan if dtype.kind == "f" else 0
        self.buffer = aligned_empty((rows if self.mapped else 1, *shape), dtype)
        self.target = self.buffer[:, padding:] if timed else self.buffer
        if timed:
            self.buffer[:, :padding] = self.blank
        if not self.mapped:
            self.target[...] = array

    def load(self, span: slice) -> np.ndarray:
        if not self.mapped:
            return self.buffer[0, ...]
        size = span.stop - span.start
        self.target[:size] = self.array[span]
        self.target[size:] = self.blank
        return self.buffer


@functools.lru_cache(maxsize=512)
def _compile(job: Job, signature: tuple, most_bytes: int, most_rows: int, device: Any) -> _Program:
    """Compiles ahead of time: once for all threads, and safe to call while a caller is tracing."""
    tree, types, mapped = signature
    one = jax.jit(lambda *leaves: job.kernel(*jax.tree.unflatten(tree, leaves)))
    inputs = [jax.ShapeDtypeStruct(*type_) for type_ in types]
    result = one.eval_shape(*inputs)
    results, result_tree = jax.tree.flatten(result)
    moved = results + [x for x, flag in zip(inputs, mapped) if flag]
    row_bytes = sum(x.size * x.dtype.itemsize for x in moved)
    rows = rows_in_chunk(row_bytes, most_bytes, most_rows)
    timed, groups = (jax.tree.leaves(jax.tree.broadcast(job.timed_results, result)), defaultdict(list))
    for index, x in enumerate(results):
        groups[index if timed[index] or x.size > _LARGEST_PACKED else x.dtype].append(index)

    def chunk(*leaves: jax.Array) -> list[jax.Array]:
        if rows > 1:
            outputs = jax.tree.leaves(
                jax.vmap(one, [0 if flag else None for flag in mapped], axis_size=rows)(*leaves)
            )
        else:
            outputs = [
                x[None]
                for x in jax.tree.leaves(one(*(x[0] if flag else x for x, flag in zip(leaves, mapped))))
            ]
        flat = [x if flag else x.reshape(rows, x.size // rows) for x, flag in zip(outputs, timed)]
        return [jax.lax.concatenate([flat[index] for index in group], 1) for group in groups.values()]

    inputs = [x.update(shape=(rows, *x.shape)) if flag else x for x, flag in zip(inputs, mapped)]
    # Higher levels take a fifth longer to compile and run no faster.
    options: Any = {"xla_backend_optimization_level": 1} if most_bytes == _CPU_CHUNK[0] else None
    compiled = jax.jit(chunk).lower(*inputs).compile(options)
    return _Program(
        compiled,
        compiled.out_info,
        rows,
        results,
        timed,
        list(groups.values()),
        result_tree,
        ThreadpoolController(),
    )
