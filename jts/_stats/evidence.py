"""How much of a series a line or a fixed season explains, and whether chance could explain as much.

These are regressions, so they stay exact on very short series and across gaps, where smoothers blur.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jts._backend import loops


class Evidence(NamedTuple):
    """The share of the variance that is `explained`, and `chance_of_fit`."""

    explained: Array
    chance: Array


def chance_of_fit(unexplained: Array, terms: Array | int, spare: Array) -> Array:
    """A bound on the probability that `terms` regressors leave at most this share of Gaussian noise.

    `spare` is the degrees of freedom that remain. This is Chernoff's bound for the F test: it needs no
    special function, and in the tail is five to ten times the p-value.
    """
    expected = spare / (terms + spare)
    logs = spare * jnp.log(unexplained / expected) + terms * jnp.log((1 - unexplained) / (1 - expected))
    return jnp.where((spare > 0) & (unexplained < expected), jnp.exp(logs / 2), 1)


class LineFit(NamedTuple):
    """The sums of squares of a series about its means and about its line, and how many points and means."""

    about_means: Array
    about_line: Array
    nobs: Array
    n_means: Array


def fit_line(y: Array, period: int = 1) -> LineFit:
    """Regresses on time and on a mean for each place in the cycle."""
    # The rows are summed together, since each separate sum adds to the time to compile.
    rows = jnp.stack([jnp.ones_like(y), jnp.arange(len(y), dtype=y.dtype), y], 1)
    rows = loops.in_blocks(jnp.where(jnp.isfinite(y)[:, None], rows, 0), period)
    observed, sums = rows[..., :1], rows.sum(0)
    deviations = observed * (rows - sums / jnp.maximum(sums[:, :1], 1))
    time, y = deviations[..., 1], deviations[..., 2]
    spread, trend, about_means = jnp.stack([time**2, time * y, y**2]).sum((1, 2))
    count, n_means = jnp.stack([sums[:, 0], jnp.minimum(sums[:, 0], 1)]).sum(1)
    return LineFit(about_means, ((y - time * trend / spread) ** 2).sum(), count, n_means)


def of_line(line: LineFit) -> Evidence:
    """For a straight line, against a constant."""
    unexplained = line.about_line / line.about_means
    return Evidence(1 - unexplained, chance_of_fit(unexplained, 1, line.nobs - 2))


def of_fixed_season(period: int, y: Array) -> Evidence:
    """For a pattern that repeats exactly around a line, against the line alone."""
    line, seasonal = fit_line(y), fit_line(y, period)
    unexplained, terms = seasonal.about_line / line.about_line, seasonal.n_means - 1
    return Evidence(1 - unexplained, chance_of_fit(unexplained, terms, line.nobs - terms - 2))
