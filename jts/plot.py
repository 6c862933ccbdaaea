"""Plots of data and results. They need matplotlib, draw on the axes given, and return them."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
from jax import Array

from jts import stats
from jts._frames.data import Data, read_series, read_system
from jts._present.figures import AxesGrid, grid_of, one_axes, styled, whole_ticks
from jts._record import labels_of, without_labels
from jts._tables import axes_of, axis_names, is_dated
from jts._types import UserData, Values

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from jts._frames.labels import Labels
    from jts._frames.names import Names
    from jts.core.fit import Fit
    from jts.core.forecast import Forecast
    from jts.models.ets.fit import ETSComponents
    from jts.models.var.fit import VARFit, VECMFit

__all__ = [
    "acf",
    "components",
    "cross_correlation",
    "diagnostics",
    "fevd",
    "forecast",
    "irf",
    "pacf",
    "roots",
    "scatter_matrix",
    "series",
]

_BAND: dict[str, Any] = {"alpha": 0.2, "linewidth": 0}
_GUIDE: dict[str, Any] = {"color": "0.4", "linewidth": 0.8}


@styled
def series(
    y: UserData, smoothers: Mapping[str, UserData] | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """One series, with smoothed versions of it by name."""
    data, ax = _one_series(y), one_axes(ax)
    lines = ax.plot(_times(data), data.values, color="0.6" if smoothers else "C0", linewidth=0.9)
    for smoothed in map(_one_series, (smoothers or {}).values()):
        lines += ax.plot(_times(smoothed), smoothed.values, linewidth=1.6)
    ax.legend(lines, [_name(data.labels) or "data", *map(str, smoothers or {})], frameon=False)
    return ax


@styled
def components(parts: "ETSComponents | stats.Decomposition", *, axes: AxesGrid | None = None) -> np.ndarray:
    """The `components` of an ETS fit, or the result of `stats.decompose`, one above another."""
    names = axes_of(_single(parts))
    column = grid_of(axes, len(names), 1, size=(8, 2), sharex=True)[:, 0]
    for name, ax in zip(names, column):
        data = _one_series(getattr(parts, name))
        ax.plot(_times(data), data.values, linewidth=1)
        ax.set_title(name)
    return column


@styled
def acf(y: UserData, lags: int = 20, *, level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """Autocorrelations with Bartlett's band."""
    result = _single(stats.correlogram(y, lags, level=level))
    values, band = result.acf[1:], result.acf_band[1:]
    return _stems(one_axes(ax), np.arange(1, lags + 1), values, band, "Autocorrelation")


@styled
def pacf(y: UserData, lags: int = 20, *, level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """Partial autocorrelations with their band."""
    result = _single(stats.correlogram(y, lags, level=level))
    values, band = result.pacf[1:], result.pacf_band[1:]
    return _stems(one_axes(ax), np.arange(1, lags + 1), values, band, "Partial autocorrelation")


@styled
def cross_correlation(
    y: UserData, lags: int = 12, *, level: float = 0.95, axes: AxesGrid | None = None
) -> np.ndarray:
    """A (k, k) grid for (T, k) data or a fit's residuals. Row i, column j pairs i with earlier j."""
    data = read_system(y.residuals if hasattr(y, "residuals") else y, calendar=True)
    values = np.asarray(stats.cross_correlation(data.values, lags))
    names = _variables(data.labels, values.shape[-1])
    band = np.asarray(stats.cross_correlation_band(data.values, lags, level=level))
    grid = grid_of(axes, len(names), len(names), sharex=True, sharey=True)
    for (i, j), ax in np.ndenumerate(grid):
        first = int(i == j)
        title = f"{names[i]}, lagged {names[j]}"
        _stems(ax, np.arange(first, lags + 1), values[first:, i, j], band[first:, i, j], title).label_outer()
    return grid


@styled
def diagnostics(fit: "Fit", lags: int = 20, *, variable: int = 0, axes: AxesGrid | None = None) -> np.ndarray:
    """A (2, 2) grid of the standardised residuals: over time, as a histogram, Q-Q, and their ACF."""
    residuals = _single(fit).standardized_residuals
    if residuals.ndim == 2:
        residuals = getattr(residuals, "iloc", residuals)[:, variable]
    data, grid = _one_series(residuals), grid_of(axes, 2, 2, size=(4.5, 3))
    over_time, histogram, quantiles, correlations = grid.flat
    over_time.plot(_times(data), data.values, linewidth=0.9)
    over_time.axhline(0, **_GUIDE)
    over_time.set_title("Standardised residuals")
    ordered, normal = np.sort(data.values[np.isfinite(data.values)]), NormalDist()
    expected = [normal.inv_cdf((rank + 0.5) / len(ordered)) for rank in range(len(ordered))]
    histogram.hist(ordered, min(len(ordered) // 8 + 3, 50), density=True, alpha=0.6)
    histogram.plot(curve := np.linspace(-4, 4, 200), list(map(normal.pdf, curve)), color="C1")
    histogram.set_title("Histogram and normal density")
    quantiles.plot(expected, ordered, ".")
    quantiles.axline((0, 0), slope=1, **_GUIDE)
    quantiles.set(title="Normal Q-Q", xlabel="normal quantile", ylabel="residual")
    acf(data.values, min(lags, data.length - 1), ax=correlations)
    return grid


@styled
def forecast(
    result: "Forecast",
    history: UserData = None,
    *,
    levels: Sequence[float] = (0.8, 0.95),
    ax: AxesGrid | None = None,
) -> Any:
    """A forecast with its bands, after `history` if given. Several variables get an axes each."""
    arrays, labels = without_labels(_single(result)), labels_of(result)
    joint = arrays.mean.ndim == 2
    mean = np.asarray(arrays.mean).reshape(len(arrays.mean), -1)
    bands = [np.reshape(arrays.interval(level), (2, *mean.shape)) for level in sorted(levels)]
    past = None if history is None else read_system(history) if joint else _one_series(history)
    if past is not None and not (is_dated(past.labels) and is_dated(labels)):  # Then both go by position.
        past, times = Data(past.values, ()), past.length + np.arange(len(mean))
    else:
        times = _times(Data(mean, (), labels))
    names = _variables(labels, mean.shape[1]) if joint else [_name(labels)]
    column = grid_of(ax, len(names), 1, size=(8, 3), sharex=True)[:, 0]
    for i, panel in enumerate(column):
        if past is not None:
            known = past.values.reshape(past.length, -1)[:, i]
            panel.plot(_times(past), known, color="0.3", linewidth=1, label="data")
        panel.plot(times, mean[:, i], color="C0", label="forecast")
        for lower, upper in bands:
            panel.fill_between(times, lower[:, i], upper[:, i], color="C0", **_BAND)
        panel.set_title(names[i])
    column[0].margins(y=0.3)
    title = f"bands: {', '.join(f'{x:.0%}' for x in sorted(levels))}" if levels else None
    column[0].legend(ncols=2, loc="upper left", title=title)
    return column if joint else column[0]


@styled
def irf(
    fit: "VARFit | VECMFit",
    steps: int = 10,
    *,
    key: Array | None = None,
    orthogonal: bool = False,
    cumulative: bool = False,
    axes: AxesGrid | None = None,
) -> np.ndarray:
    """A (response, shock) grid of impulse responses, with 95% bootstrap bands if a `key` is given."""
    options = {"orthogonal": orthogonal, "cumulative": cumulative}
    responses = _cube(_single(fit).irf(steps, **options))
    bands = None if key is None else [_cube(band) for band in fit.irf_bands(key, steps, **options)]
    names = _variables(labels_of(fit), responses.shape[-1])
    grid = grid_of(axes, len(names), len(names), sharex=True, sharey="row")
    for (i, j), ax in np.ndenumerate(grid):
        ax.plot(responses[:, i, j])
        if bands is not None:
            ax.fill_between(np.arange(steps + 1), bands[0][:, i, j], bands[1][:, i, j], **_BAND)
        ax.axhline(0, **_GUIDE)
        ax.set(title=f"{names[j]} \N{RIGHTWARDS ARROW} {names[i]}", xlabel="steps")
        whole_ticks(ax).label_outer()
    return grid


@styled
def fevd(fit: "VARFit | VECMFit", steps: int = 10, *, axes: AxesGrid | None = None) -> np.ndarray:
    """For each variable, the share of each shock in its forecast variance."""
    shares = _cube(_single(fit).fevd(steps))
    names = _variables(labels_of(fit), shares.shape[-1])
    column = grid_of(axes, len(names), 1, size=(7, 2), sharex=True)[:, 0]
    for name, ax, own in zip(names, column, shares.transpose(1, 2, 0)):
        bars = [
            ax.bar(np.arange(1, steps + 1), share, bottom=top - share)
            for share, top in zip(own, own.cumsum(0))
        ]
        ax.set(title=name, xlabel="steps ahead", ylabel="share", ylim=(0, 1))
        whole_ticks(ax).label_outer()
    column[0].legend(bars, names, title="shock", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return column


@styled
def roots(fit: Any, *, ax: "Axes | None" = None) -> "Axes":
    """The inverse roots, which lie inside the unit circle for a stable, invertible model."""
    found, ax = without_labels(_single(fit).roots), one_axes(ax, (4.5, 4.5))
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 200))
    ax.plot(circle.real, circle.imag, **_GUIDE)
    for label, values, marker in (("AR", np.asarray(found.ar), "o"), ("MA", np.asarray(found.ma), "x")):
        inverse = 1 / values[np.isfinite(values)]
        if inverse.size:
            ax.plot(inverse.real, inverse.imag, marker, label=label)
            ax.legend(frameon=False, loc="upper right")
    ax.set(title="Inverse roots", xlabel="real", ylabel="imaginary", aspect="equal")
    return ax


@styled
def scatter_matrix(samples: UserData, *, axes: AxesGrid | None = None) -> np.ndarray:
    """A (k, k) grid for (n, k) samples: histograms on the diagonal and scatter plots off it."""
    data = read_system(samples, name="samples")
    values = np.asarray(data.values)[np.isfinite(data.values).all(-1)]
    names, corr = _variables(data.labels, values.shape[1]), np.corrcoef(values.T)
    grid = grid_of(axes, len(names), len(names), size=(2.4, 2.4), sharex="col")
    for (i, j), ax in np.ndenumerate(grid):
        if i == j:
            ax.hist(values[:, i], 40, alpha=0.7)
            ax.set_yticks([])
        else:
            ax.plot(values[:, j], values[:, i], ".", markersize=2, alpha=0.3, rasterized=True)
            ax.text(0.04, 0.96, f"r = {corr[i, j]:.2f}", transform=ax.transAxes, va="top")
        ax.set(xlabel=names[j], ylabel=names[i])
        ax.label_outer()
    return grid


def _stems(ax: "Axes", lags: np.ndarray, values: np.ndarray, band: np.ndarray, title: str) -> "Axes":
    ax.fill_between(lags, -band, band, **_BAND)
    ax.vlines(lags, 0, values)
    ax.plot(lags, values, "o", markersize=3.5)
    ax.axhline(0, **_GUIDE)
    ax.set(title=title, xlabel="lag")
    return whole_ticks(ax)


def _single(result: Any) -> Any:
    """A record as arrays, or a fit as it is, once it is known to be of one series."""
    if result.batch_shape:
        raise ValueError("Plots show one series; pick it from the batch first, as in fits[0].")
    return without_labels(result) if isinstance(result, stats.Correlogram) else result


def _one_series(y: UserData) -> Data:
    data = read_series(y, None)
    if data.batch:
        raise ValueError("Plots show one series; pick it from the panel first.")
    return data


def _cube(values: Values) -> np.ndarray:
    return np.asarray(values).reshape(-1, values.shape[-1], values.shape[-1])


def _times(data: Data) -> "np.ndarray | pd.Index":
    if data.labels is None or not is_dated(data.labels):
        return np.arange(data.length)
    stamps = data.labels.stamps
    return stamps.to_timestamp() if hasattr(stamps, "to_timestamp") else stamps


def _name(labels: "Labels | Names | None") -> str:
    return "" if labels is None or labels.name is None else str(labels.name[0])


def _variables(labels: "Labels | Names | None", count: int) -> list[str]:
    return [str(name) for name in axis_names("variable", count, labels)]
