"""Fits the response surfaces of `jts._stats.surfaces` to simulations under each null.

    python -m benchmarks.surfaces [family ...]

rewrites the named families, by default all, in `surfaces.json`. `python -m benchmarks levels` checks them
on other seeds and sizes.
"""

import itertools
import json
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from scipy import signal
from scipy.special import ndtri

from jts._stats import kpss, mackinnon, normality, surfaces, unit_root
from jts.models.var import error_correction, johansen

FILE = Path(surfaces.__file__).with_suffix(".json")
SEED = 1


def monomials(count, least, most):
    """The exponents of `count` variables whose sum lies in a range."""
    return [x for x in itertools.product(range(most + 1), repeat=count) if least <= sum(x) <= most]


def terms_of(variables, powers):
    """(n, variables) -> (n, terms)."""
    tables = [np.vander(column, np.max(powers) + 1, increasing=True) for column in np.transpose(variables)]
    terms = np.ones((len(variables), len(powers)))
    for table, exponents in zip(tables, np.transpose(powers)):
        terms *= table[:, exponents]
    return terms


def quantile_surface(name, rows, limits, powers):
    """Least squares of the quantiles' distances from their limits; each row is (variables, quantiles)."""
    variables, quantiles = (np.array(x, float) for x in zip(*rows))
    terms = terms_of(variables, powers)
    coefficients = np.linalg.lstsq(terms, quantiles - limits, rcond=1e-5)[0]
    errors = (terms @ coefficients + limits - quantiles).std(0)
    print(f"{name}: {len(rows)} designs, errors {errors.round(3)}", file=sys.stderr)
    return {name: {"quantiles": list(limits), "powers": powers, "coefficients": coefficients}}


# Normality


def normality_surfaces(rng, draws=60_000):
    """Uncorrelated series have all but independent statistics, so sums are drawn from one pool."""
    levels, rows = np.array([0.01, 0.1, 0.5, 0.8, 0.9, 0.95, 0.99, 0.999]), []
    for n in np.unique(np.geomspace(normality.FEWEST_POINTS, 1000, 30).round()):
        scores = rng.standard_normal((draws, int(n)), np.float32)
        scores = (scores - scores.mean(1, keepdims=True)) / scores.std(1, keepdims=True)
        pool, total = np.asarray(normality.non_normality(scores, n)), np.zeros(draws)
        for k in range(1, 41):
            total += rng.permutation(pool)
            if k in (1, 2, 3, 4, 6, 9, 13, 20, 28, 40):
                quantiles = normality.normal_score(np.quantile(total, levels), n, k)
                rows.append((normality.surface_variables(jnp.asarray(n), k), quantiles))
    return quantile_surface("normality", rows, ndtri(levels), list(itertools.product(range(1, 7), range(4))))


# KPSS


def kpss_surfaces(rng, draws=40_000, lengths=(10, 13, 16, 20, 24, 28, 32, 40, 50, 64, 90, 128, 200)):
    fitted, levels = {}, 1 - np.array(kpss.LEVELS)
    for trend in ("c", "ct"):
        measure = jax.jit(jax.vmap(partial(kpss.measure, trend, None, True, False)))
        chosen, given = [], []
        for n in lengths:
            noise = rng.standard_normal((draws, n))
            values = measure(np.pad(noise, [(0, 0), (max(lengths) - n, 0)], constant_values=np.nan))[1]
            chosen.append((kpss.surface_variables(0, jnp.asarray(float(n))), np.quantile(values, levels)))
            basis = np.linalg.qr(np.vander(np.arange(n), len(trend)))[0]
            residuals = noise - noise @ basis @ basis.T
            sums = np.fft.irfft(np.abs(np.fft.rfft(residuals, 2 * n)) ** 2)[:, :n]
            squares = (residuals.cumsum(1) ** 2).sum(1) / n
            for lags in np.unique((n * kpss.WIDEST * np.linspace(0, 1, 16) ** 1.5).astype(int)):
                weights = np.r_[1, 2 * np.maximum(1 - np.arange(1, n) / (lags + 1), 0)]
                quantiles = np.quantile(squares / (sums @ weights), levels)
                given.append((kpss.surface_variables(lags, jnp.asarray(float(n))), quantiles))
        limits = [kpss.critical_value(trend, level) for level in kpss.LEVELS]
        fitted |= quantile_surface(f"kpss {trend} chosen", chosen, limits, [(1, 0), (2, 0), (3, 0)])
        fitted |= quantile_surface(f"kpss {trend} given", given, limits, monomials(2, 1, 4))
    return fitted


# Dickey-Fuller and Engle-Granger


def dickey_fuller(y, n_terms, lags):
    """For each series: the t statistic, its degrees of freedom, and AIC's choice among up to `lags`."""
    changes, rows = np.diff(y), y.shape[1] - 1 - lags
    terms = np.broadcast_to(np.vander(np.linspace(-1, 1, rows), n_terms).T, (len(y), n_terms, rows))
    past = [changes[:, lags - lag : -lag] for lag in range(1, lags + 1)]
    columns = np.concatenate([terms, np.stack([y[:, lags:-1], *past, changes[:, lags:]], 1)], 1)
    moments = columns @ columns.mT
    last = np.linalg.cholesky(moments)[:, -1]
    squares = (last[:, ::-1] ** 2).cumsum(1)[:, ::-1][:, n_terms + 1 :]
    choice = (rows * np.log(squares) + 2 * np.arange(lags + 1)).argmin(1)
    order = [*range(n_terms), *range(n_terms + 1, n_terms + lags + 1), n_terms, -1]
    last, freedom = np.linalg.cholesky(moments[:, order][:, :, order])[:, -1], rows - n_terms - lags - 1
    return last[:, -2] / last[:, -1] * freedom**0.5, np.full(len(y), freedom), choice


def dickey_fuller_surfaces(rng, draws=4000, lengths=(10, 13, 17, 21, 26, 32, 42, 60, 100, 200)):
    """Quantiles of the normal score of MacKinnon's p-value, whose limits are the same for every test."""
    fitted, levels = {}, np.array([0.002, 0.01, 0.05, 0.1, 0.25, 0.5, 0.9])
    for n_terms, trend in enumerate(("n", "c", "ct")):
        rows = {"chosen": [], "given": []}
        for variables, n in itertools.product([1, 1, 2, 3, 4, 6], lengths):
            walks, terms = rng.standard_normal((draws, n, variables)).cumsum(1), n_terms
            y = walks[..., 0]
            if variables > 1:
                time = np.broadcast_to(np.vander(np.arange(n), n_terms), (draws, n, n_terms))
                y, terms = np.linalg.qr(np.concatenate([time, walks], 2))[0][..., -1], 0
            most = min(int(unit_root.MOST_LAGS_PER_POINT * n), (n - terms - 4) // 2, 14)
            statistics, freedom, choices = map(
                np.array, zip(*(dickey_fuller(y, terms, i) for i in range(most + 1)))
            )
            values = np.asarray(normal_score(statistics, freedom, trend, variables))
            for lags, choice in enumerate(choices):
                at = unit_root.surface_variables(jnp.asarray(float(n)), lags, variables)
                rows["given"].append((at, np.quantile(values[lags], levels)))
                if lags <= max(n // 3 - terms, 0):
                    rows["chosen"].append((at, np.quantile(values[choice, np.arange(draws)], levels)))
        powers = [(*x, i) for x in monomials(2, 1, 4) for i in range(3) if x[0] < 3 and sum(x) + i < 6]
        for kind, steep in (("chosen", powers), ("given", [x for x in powers if x[1] != 1])):
            fitted |= quantile_surface(f"dickey-fuller {trend} {kind}", rows[kind], ndtri(levels), steep)
    return fitted


@partial(jax.jit, static_argnums=(2, 3))
def _scores(statistics, freedom, trend, variables):
    return mackinnon.normal_score(unit_root.with_normal_tails(statistics, freedom), trend, variables)[0]


def normal_score(statistics, freedom, trend, variables):
    return [_scores(*pair, trend, variables) for pair in zip(statistics, freedom)]


# Johansen

LONGEST = 1024
coverage_of = jax.jit(johansen.coverage_of)


def johansen_design(rng, draws):
    """Random walks of a random number, length and persistence, with random gaps, as sums of products.

    The columns are 1, t, t^2, the lagged changes, the lagged levels and the changes.
    """
    trends = int(np.exp(rng.uniform(0, np.log(23 if rng.random() < 0.97 else 40))))
    lags = (
        rng.choice(6, p=[0.15, 0.45, 0.2, 0.1, 0.06, 0.04])
        if trends < 12
        else rng.choice(4, p=[0.15, 0.55, 0.2, 0.1])
    )
    count = (
        trends * (lags + 2) + 1 + int(np.exp(rng.uniform(np.log(1 + trends / 8), np.log(120 + 15 * trends))))
    )
    coverage = 1 if rng.random() < 0.5 else rng.uniform(0.2, 1) ** 1.7
    observed = rng.random(int(4 * count / coverage) + 400) < coverage ** (1 / (lags + 2))
    if rng.random() < 0.15:  # One long hole.
        observed[int(count * rng.uniform(0.2, 0.8)) :][: int(count * rng.uniform(0, 0.7))] = False
    times = np.flatnonzero(np.convolve(observed, np.ones(lags + 2))[: len(observed)] == lags + 2)[:count]
    slope = 0 if not lags or rng.random() < 0.45 else rng.uniform(-0.4, 0.8)
    changes = rng.standard_normal((times[-1] + 1, draws, trends))
    changes[0] /= (1 - slope**2) ** 0.5
    changes = signal.lfilter([1], [1, -slope], changes, axis=0) if slope else changes
    time = np.broadcast_to(np.vander(times / times[-1], 3, increasing=True)[:, None], (len(times), draws, 3))
    past = [changes[times - lag] for lag in range(1, lags + 1)]
    columns = np.concatenate([time, *past, changes.cumsum(0)[times - 1], changes[times]], 2)
    columns = np.ascontiguousarray(columns.transpose(1, 0, 2))
    steps = np.pad(np.diff(times, prepend=times[0] - 1.0), (0, LONGEST - len(times)))
    return trends, lags, len(times), float(coverage_of(steps, np.full(1, trends))[0]), columns.mT @ columns


def johansen_statistics(case, trends, lags, count, coverage, moments):
    """A row for each draw: the two log-likelihood ratios over n, the lags, and a `johansen.Design`."""
    free, restricted = error_correction.CASES[case]
    past, levels, changes = np.split(np.arange(3, moments.shape[1]), [trends * lags, trends * (lags + 1)])
    # A drift that no relation takes in turns one common trend into the next power of time.
    levels = [*levels, free] if restricted else [*levels[1:], free] if free else levels
    order = [*range(free), *past, *levels, *changes]
    root, lagged = np.linalg.cholesky(moments[:, order][:, :, order]), slice(free, free + len(past))
    signals = np.linalg.solve(root[:, -trends:, -trends:], root[:, -trends:, lagged.stop : -trends])
    steps = np.log1p(np.linalg.eigvalsh(signals @ signals.mT))
    gamma = np.linalg.solve(root[:, lagged, lagged].mT, root[:, -trends:, lagged].mT)
    persistence = np.einsum("dlii->d", gamma.reshape(len(root), lags, trends, trends)) / trends
    df = count - len(order) + trends
    return np.stack(
        np.broadcast_arrays(steps.sum(1), steps[:, -1], lags, trends, df, coverage, persistence), 1
    )


def log_linear(terms, ratios, weights):
    """A gamma regression: the coefficients by which exp(terms @ coefficients) is the mean of `ratios`."""
    weighted = terms.T * weights
    inverse = np.linalg.pinv(weighted @ terms, 1e-11, hermitian=True)
    coefficients = inverse @ (weighted @ np.log(ratios + 0.3))
    for _ in range(40):
        coefficients += 0.7 * inverse @ (weighted @ (ratios / np.exp(terms @ coefficients) - 1))
    return coefficients


def johansen_surfaces(rng, designs=8000):
    """The logarithms of the means and variances of both statistics, over their limits."""
    tables = {case: [] for case in error_correction.CASES}
    for _ in range(designs):
        design = johansen_design(rng, draws=24)
        for case, table in tables.items():
            table.append(johansen_statistics(case, *design))
    return {f"johansen {case}": johansen_surface(case, np.concatenate(x)) for case, x in tables.items()}


def johansen_surface(case, table):
    main = [(*x, 0, 0, 0) for x in monomials(3, 1, 4)]
    few_trends = [(*x, i, 0, 0) for i, most in ((1, 3), (2, 2), (3, 1)) for x in monomials(3, 1, most)]
    saturated = [(*x, w, 0) for w in (1, 2) for x in monomials(4, 0, 1)]
    persistent = [
        (a + 1, *x, 0, p) for p, most in ((1, 2), (2, 1), (3, 0)) for a, *x in monomials(4, 0, most)
    ]
    powers, design = main + few_trends + saturated + persistent, johansen.Design(*table[:, 3:].T)
    multiplier, variables = johansen.surface_variables(error_correction.Spec(table[:, 2], 0, case, 0), design)
    terms, statistics = terms_of(np.stack(variables, 1), powers), multiplier[:, None] * table[:, :2]
    limits = map(np.transpose, map(np.asarray, johansen.limit_moments(case, design.trends, design.coverage)))
    of_means, of_variances = [], []
    for values, mean, variance in zip(statistics.T, *limits):
        of_means.append(log_linear(terms, values / mean, mean**2 / variance))
        errors = values - mean * np.exp(terms @ of_means[-1])
        of_variances.append(log_linear(terms, errors**2 / variance, mean**0.25))
    return {"powers": powers, "coefficients": np.transpose(of_means + of_variances)}


FAMILIES = {
    "normality": normality_surfaces,
    "kpss": kpss_surfaces,
    "dickey-fuller": dickey_fuller_surfaces,
    "johansen": johansen_surfaces,
}


def write(fitted):
    """One surface a line, to seven digits."""
    stored = json.loads(FILE.read_text()) | fitted
    text = json.dumps(stored, default=lambda array: array.tolist())
    rounded = json.loads(text, parse_float=lambda digits: float(f"{float(digits):.7g}"))
    lines = [f'"{name}": {json.dumps(x, separators=(",", ":"))}' for name, x in sorted(rounded.items())]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    for family in sys.argv[1:] or FAMILIES:
        write(FAMILIES[family](np.random.default_rng(SEED)))
