"""Printed summaries: tables as text in a terminal, and as HTML in a notebook."""

import html
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MOST_BATCH_ROWS = 40


class Table(NamedTuple):
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def render(self, style: str) -> str:
        cells = [
            [f"{x:.5g}" if isinstance(x, float | np.floating) else str(x) for x in row] for row in self.rows
        ]
        alignment = ["left"] + ["right"] * (len(self.header) - 1)
        return tabulate(cells, list(self.header), style, colalign=alignment, disable_numparse=True)


class Summary(str):
    """Text in a terminal, tables in a notebook."""

    _html: str

    def __new__(cls, text: str, markup: str = "") -> "Summary":
        summary = super().__new__(cls, text)
        summary._html = markup
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def summarize(title: str, tables: Sequence[Table]) -> Summary:
    """Tables without rows are left out."""
    tables = [table for table in tables if table.rows]
    texts = (f"{x.caption}\n{x.render('simple')}".lstrip("\n") for x in tables)
    parts = "".join(f"<p>{html.escape(x.caption)}</p>{x.render('html')}" for x in tables)
    markup = f'<div class="tex2jax_ignore mathjax_ignore"><h4>{html.escape(title)}</h4>{parts}</div>'
    return Summary("\n\n".join([title, *texts]), markup)


def coefficient_table(caption: str, entries: Mapping[str, Sequence[float]]) -> Table:
    """Each entry is an estimate, its error, t and p. One that was not estimated has no test."""
    rows = [[name, *row] if row[1] else [name, row[0], "", "", ""] for name, row in entries.items()]
    return Table(caption, ("", "estimate", "std err", "t", "p"), rows)


def count_table(caption: str, heading: str, counts: Mapping[str, int]) -> Table:
    """The number of series with each property that any has."""
    return Table(caption, [heading, "series"], [[name, f"{n:,}"] for name, n in counts.items() if n])


def spread_table(parameters: Mapping[str, np.ndarray], statistics: Mapping[str, np.ndarray]) -> Table:
    """Quantiles over the series of a batch."""
    rows = []
    for name, values in [*list(parameters.items())[:_MOST_BATCH_ROWS], *statistics.items()]:
        known = np.asarray(values, float).ravel()
        known = known[np.isfinite(known)]
        rows += [[name, *np.quantile(known, _QUANTILES)]] if known.size else []
    caption, hidden = "Spread over the series", len(parameters) - _MOST_BATCH_ROWS
    if hidden > 0:
        caption += f" ({hidden:,} more parameters are in to_frame())"
    return Table(caption, ["", *(f"{q:.0%}" for q in _QUANTILES)], rows)
