import os
import socket
import subprocess
import sys

import pytest


def launch(*arguments):
    command = [sys.executable, "-m", "tests.boundary.sharded_worker", *arguments]
    return subprocess.Popen(
        command, env={**os.environ, "JAX_PLATFORMS": "cpu"}, stderr=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize("processes", [1, 2])
@pytest.mark.slow
def test_a_sharded_panel_gives_the_results_of_one_device(processes):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    workers = [launch()] if processes == 1 else [launch(address, "0"), launch(address, "1")]
    try:
        for worker in workers:
            errors = worker.communicate(timeout=300)[1]
            assert worker.returncode == 0, errors[-3000:]
    finally:
        for worker in workers:
            worker.kill()
