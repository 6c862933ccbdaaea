"""Runs a function of two series on every pair in a panel."""

import dataclasses
import math
from collections.abc import Callable

import jax
import numpy as np

from jts._execution.execute import Bound, Operand, run
from jts._frames.data import Data
from jts._types import Tree

_MOST_SERIES = 10_000  # Their 50 million pairs have gigabytes of results.


def over_pairs(function: Callable, static: tuple, panel: Data) -> tuple[Tree, Data]:
    """The results for each i < j, and `panel` with its batch and labels turned into those pairs'."""
    if len(panel.batch) != 1 or panel.batch[0] < 2:
        raise ValueError(
            f"`panel` must hold two or more series along one axis; got a batch of shape {panel.batch}."
        )
    if (count := panel.batch[0]) > _MOST_SERIES:
        raise ValueError(
            f"`panel` has {count:,} series, which make {math.comb(count, 2):,} pairs; the limit is "
            f"{_MOST_SERIES:,} series. Test them in groups, or pass chosen pairs to `engle_granger`."
        )
    labels = panel.labels
    if panel.lengths is not None or (labels is not None and labels.rows is not None):
        raise ValueError("The series of `panel` must share their times: pass an array or a wide DataFrame.")
    first, second = (index.astype(np.int32) for index in np.triu_indices(count, 1))
    shared = Operand(panel.values.T, (), timed=True)
    pairs = Operand((first, second), first.shape)
    results = run(_of_pair, (Bound(function, static),), shared, pairs, slow=True)
    labels = labels and labels.paired(first, second)
    return results, dataclasses.replace(panel, batch=first.shape, labels=labels)


def _of_pair(function: Bound, columns: jax.Array, pair: tuple[jax.Array, jax.Array]) -> Tree:
    return function(columns[:, pair[0]], columns[:, pair[1]])
