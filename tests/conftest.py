import os

os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The test workers already fill the cores.
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")

import jax
import pytest

from jts._backend import platforms

jax.config.update("jax_numpy_rank_promotion", "raise")


def pytest_addoption(parser):
    parser.addoption(
        "--accelerator", action="store_true", help="run the accelerator's programs on any device"
    )


def pytest_configure(config):
    """Workers, subprocesses and later runs share compiled programs."""
    if hasattr(config, "cache"):
        folder = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(config.cache.mkdir("compiled")))
        jax.config.update("jax_compilation_cache_dir", folder)


@pytest.fixture(autouse=True)
def platform(request):
    if not request.config.getoption("--accelerator"):
        yield
        return
    with platforms.select(platforms.ACCELERATOR):
        yield


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def compilations():
    """A list that gains an entry at each XLA compilation."""
    if platforms.selected():
        pytest.skip("Only a CPU runs every panel in chunks of one shape.")
    seen = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            seen.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)
