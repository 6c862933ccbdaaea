"""Times jts beside its peers, on whatever device JAX uses, and prints Markdown tables."""

import argparse
import importlib
import json
import os
import re
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

from tabulate import tabulate

SUITES = {
    "targets": "the cases with a speed target",
    "breadth": "every function and result method through every interface, the worst ratio first",
    "growth": "time and memory at ten times the length and the series, and of gradients, the steepest first",
    "accelerator": "what the main cases cost on a GPU: measured on a card, and else estimated for an H100",
    "levels": "size and power of every test, by simulation",
    "coverage": "how often intervals and bands cover the truth, by simulation",
    "optima": "how often each library stops short of the best likelihood on real data",
    "selection": "AutoARIMA's time and accuracy beside statsforecast's",
    "accuracy": "the forecasts of competition panels, beside statsforecast's and published ones",
}
CATALOGUED = ("breadth", "growth")


def in_own_process(name):
    """Keeps one case's compilation and memory from hiding another's."""
    print(name, file=sys.stderr)
    pinned = ("OPENBLAS_CORETYPE", "OPENBLAS_L2")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(pinned)}
    command = [sys.executable, "-m", "benchmarks", *sys.argv[1:], "--case", name]
    output = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
    return json.loads(output.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    suites = "; ".join(f"{name}: {text}" for name, text in SUITES.items())
    parser.add_argument("suite", nargs="?", default="targets", choices=SUITES, help=suites)
    parser.add_argument("--only", default="", help="a regular expression for the cases, each a process")
    parser.add_argument(
        "--match",
        default="",
        help='for breadth and growth, one for "ewma, panel, pandas, float64" and the like',
    )
    parser.add_argument(
        "--check", action="store_true", help="for accelerator: fail if a figure has regressed"
    )
    parser.add_argument("--record", action="store_true", help="for accelerator: keep the figures for --check")
    parser.add_argument(
        "--jobs", type=int, default=1, help="cases at a time; for accelerator and suites that time nothing"
    )
    parser.add_argument("--case", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    suite = importlib.import_module(f"benchmarks.{arguments.suite}")
    catalogued = arguments.suite in CATALOGUED
    if arguments.case:
        warnings.showwarning = lambda *_, **__: None  # statsmodels overrides a filter as it is imported.
        print(json.dumps(suite.rows(arguments.case, *[arguments.match] * catalogued)))
        return
    with ThreadPoolExecutor(arguments.jobs) as pool:
        names = filter(re.compile(arguments.only).search, suite.CASES)
        rows = [row for found in pool.map(in_own_process, names) for row in found]
    print(
        tabulate(
            sorted(rows, key=suite.rank) if catalogued else rows,
            "keys",
            "github",
            disable_numparse=arguments.suite == "levels",
        )
    )
    if arguments.record:
        suite.record(rows)
    if arguments.check and (worse := suite.regressions(rows)):
        sys.exit("\n".join(worse))


main()
