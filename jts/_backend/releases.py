"""What jts asks of XLA beyond its documented interface, on the releases of JAX where that was measured.

A later release gets the plain path. No result depends on any of this, and no call fails for its loss.
"""

import contextlib
import functools

import jax
from jax.stages import Compiled, Lowered

type _Options = dict[str, str | int]

_NEWEST_MEASURED = (0, 12, 2)

# Wide vectors gain 5% on CPUs that have them. Optimisation level 2 gains a search another 5%, and takes a
# tenth longer to compile.
_FOR_SPEED: _Options = {"xla_backend_optimization_level": 1, "xla_cpu_prefer_vector_width": 512}
_FOR_SLOW_WORK = _FOR_SPEED | {"xla_backend_optimization_level": 2}
# The cores are busy with other chunks, and an FFT that waits for XLA's pool from within it never ends.
_ONE_THREAD: _Options = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_multi_thread_eigen": False,
}


def is_measured() -> bool:
    return jax.__version_info__[:3] <= _NEWEST_MEASURED


def dispatches_heavy_loops() -> bool:
    """Whether XLA runs the operations of a loop over large arrays one by one, unless each step is marked."""
    return jax.__version_info__[:3] == (0, 12, 2)


def marked[Results](results: Results) -> Results:
    """Asks XLA to compile the call that gave these results as one function."""
    with contextlib.suppress(ImportError):
        from jax.experimental.xla_metadata import set_xla_metadata

        return set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")
    return results


def compile_for_cpu(lowered: Lowered, beside_others: bool, slow: bool) -> Compiled:
    """Compiles a chunk's program, with as many of the options as XLA still knows."""
    options = dict(_ONE_THREAD) if beside_others else {}
    if is_measured():
        options |= _FOR_SLOW_WORK if slow else _FOR_SPEED
    with contextlib.suppress(jax.errors.JaxRuntimeError):
        return lowered.compile(options)
    return lowered.compile({name: value for name, value in options.items() if _is_known(name, value)})


@functools.cache
def _is_known(option: str, value: str | int) -> bool:
    with contextlib.suppress(jax.errors.JaxRuntimeError):
        return bool(jax.jit(lambda: 0).lower().compile({option: value}))
    return False
