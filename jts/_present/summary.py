"""Printed summaries of fits."""

import html
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from tabulate import tabulate

from jts._tables import axis_names

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MOST_BATCH_ROWS = 40
_HEADER = ("", "estimate", "std err", "t", "p")


class _Table(NamedTuple):
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def render(self, style: str) -> str:
        cells = [
            [f"{x:.5g}" if isinstance(x, float | np.floating) else str(x) for x in row] for row in self.rows
        ]
        alignment = ["left"] + ["right"] * (len(self.header) - 1)
        return tabulate(cells, list(self.header), style, colalign=alignment, disable_numparse=True)


class Summary(str):
    """Text in a terminal, tables in a notebook."""

    _html: str

    @classmethod
    def _of(cls, title: str, tables: Sequence[_Table]) -> Self:
        tables = [table for table in tables if table.rows]
        texts = (f"{x.caption}\n{x.render('simple')}".lstrip("\n") for x in tables)
        summary = cls("\n\n".join([title, *texts]))
        parts = (f"<p>{html.escape(x.caption)}</p>{x.render('html')}" for x in tables)
        summary._html = (
            f'<div class="tex2jax_ignore mathjax_ignore"><h4>{html.escape(title)}</h4>{"".join(parts)}</div>'
        )
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def summarize(fit: Any) -> Summary:
    """Reads a fit through its public results and its naming hooks."""
    if fit.batch_shape:
        return Summary._of(f"{fit._title()}: {fit._describe_batch()}", _batch_tables(fit))
    name = "" if fit._labels is None or fit._labels.name is None else f" for {fit._labels.name[0]}"
    statistics = {
        "log-likelihood": fit.log_likelihood,
        **{x.upper().replace("CC", "Cc"): getattr(fit, x) for x in fit._criteria},
    }
    overview = [fit._status_names(), int(fit.nobs), *map(float, statistics.values())]
    tests = [[label, float(x.statistic), int(x.df), float(x.pvalue)] for label, x in fit._tests().items()]
    tables = [
        _Table("", ["status", "observations", *statistics], [overview]),
        *(_equation_tables(fit) if hasattr(fit, "residual_corr") else [_coefficient_table(fit)]),
        *_dropped_tables(fit),
        _Table("Residual tests", ["", "statistic", "df", "p"], tests),
    ]
    return Summary._of(fit._title() + name, tables)


def _dropped_tables(fit: Any) -> list[_Table]:
    dropped = np.asarray(fit.dropped)
    counts = dropped.sum(tuple(range(dropped.ndim - 1)))
    rows = [
        [name, f"{n:,}"] for name, n in zip(axis_names("regressor", len(counts), fit._labels), counts) if n
    ]
    return [_Table("Dropped as redundant", ["regressor", "series"], rows)]


def _coefficient_table(fit: Any) -> _Table:
    estimates, *others = (fit._named(record) for record in fit._inference().values())
    rows = [
        [name, float(value), *(float(other[name]) for other in others)] for name, value in estimates.items()
    ]
    return _Table("", _HEADER, [row for row in rows if row[1] or row[2] or row[0] == "sigma2"])


def _equation_tables(fit: Any) -> list[_Table]:
    records, corr = list(fit._inference().values()), np.asarray(fit.residual_corr)
    names = [str(name) for name in axis_names("variable", len(corr), fit._labels)]

    def rows_of(field: str, axes: tuple[str, ...], split: str, position: int) -> list[list]:
        columns = np.stack(
            [np.take(np.asarray(getattr(x, field)), position, axes.index(split)) for x in records], -1
        )
        labels = [
            axis_names(axis, size, fit._labels)
            for axis, size in zip((a for a in axes if a != split), columns.shape)
        ]
        return [
            [".".join([field, *(str(x[i]) for x, i in zip(labels, index))]), *columns[index]]
            for index in np.ndindex(columns.shape[:-1])
        ]

    fields = {field: axes for field, axes in records[0]._axes().items() if field not in fit.model._absent}
    by_equation = {field: axes for field, axes in fields.items() if "equation" in axes}
    tables = []
    for i, name in enumerate(names):
        rows = [row for field, axes in by_equation.items() for row in rows_of(field, axes, "equation", i)]
        tables.append(_Table(f"Equation for {name}", _HEADER, rows))
    for relation in range(getattr(fit.model, "rank", 0)):
        rows = rows_of("beta", fields["beta"], "relation", relation)
        rows = [row if row[2] else [*row[:2], "", "", ""] for row in rows]  # A normalised entry has no test.
        tables.append(_Table(f"Cointegrating relation {relation + 1}", _HEADER, rows))
    rows = [[name, *row] for name, row in zip(names, corr)]
    return [*tables, _Table("Residual correlations", ["", *names], rows)]


def _batch_tables(fit: Any) -> list[_Table]:
    statuses = np.unique(fit._status_names(), return_counts=True)
    by_count = sorted(zip(*statuses), key=lambda pair: -pair[1])
    quantities = {**fit._chosen(), **fit._named(fit._estimate.params)}
    hidden = max(len(quantities) - _MOST_BATCH_ROWS, 0)
    quantities = dict(list(quantities.items())[:_MOST_BATCH_ROWS])
    quantities |= {"log-likelihood": fit.log_likelihood, "AIC": fit.aic, "observations": fit.nobs}
    spread = []
    for name, values in quantities.items():
        known = np.asarray(values, float).ravel()
        known = known[np.isfinite(known)]
        spread += [[name, *np.quantile(known, _QUANTILES)]] if known.size else []
    caption = "Spread over the series"
    if hidden:
        caption += f" ({hidden:,} more parameters are in to_frame())"
    return [
        _Table("", ["status", "series"], [[name, f"{count:,}"] for name, count in by_count]),
        *_dropped_tables(fit),
        _Table(caption, ["", *(f"{q:.0%}" for q in _QUANTILES)], spread),
    ]
