"""Times jts beside its peers, on whatever device JAX uses, and prints Markdown tables."""

import argparse
import importlib
import json
import os
import re
import subprocess
import sys

from tabulate import tabulate

SUITES = {
    "targets": "the cases with a speed target, each in a process of its own",
    "breadth": "every function and result method through every interface, the worst ratio first",
    "growth": "time and memory at ten times the length and ten times the series",
    "optima": "how often each library stops short of the best likelihood on real data",
    "selection": "AutoARIMA's time and accuracy beside statsforecast's",
}


def in_own_process(suite, name):
    """Keeps one case's compilation and memory from hiding another's."""
    environment = {
        key: value
        for key, value in os.environ.items()
        if not key.startswith(("OPENBLAS_CORETYPE", "OPENBLAS_L2"))
    }
    command = [sys.executable, "-m", "benchmarks", suite, "--case", name]
    return json.loads(
        subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1]
    )


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suite",
        nargs="?",
        default="targets",
        choices=SUITES,
        help="; ".join(f"{k}: {v}" for k, v in SUITES.items()),
    )
    parser.add_argument("--only", default="", help="a regular expression that the case's name must contain")
    parser.add_argument("--case", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    suite = importlib.import_module(f"benchmarks.{arguments.suite}")
    if arguments.case:
        print(json.dumps(suite.rows(arguments.case)))
        return
    rows = []
    for name in filter(re.compile(arguments.only).search, suite.CASES):
        print(name, file=sys.stderr)
        rows += in_own_process(arguments.suite, name)
    if arguments.suite == "breadth":
        rows.sort(key=lambda row: row.get("ratio", float("inf")))
    print(tabulate(rows, "keys", "github"))


main()
