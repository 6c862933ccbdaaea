"""Reads pandas data that continues a labelled series."""

import dataclasses

import numpy as np

from jts._frames import holes, matching
from jts._frames.calendars import in_zone_of
from jts._frames.codes import refuse_codes
from jts._frames.frames import columns_from_steps, on_grid, sorted_rows
from jts._frames.labels import Labels
from jts._frames.values import PandasData


def read_continuation(data: PandasData, past: Labels, name: str) -> tuple[np.ndarray, np.ndarray, Labels]:
    """Reads rows that follow `past`: the padded values, each series' number of new points, and labels.

    Dates that are skipped become gaps, as in a fit. A series that the new data leaves out stays where it was,
    unless both are wide frames, whose series share their dates.
    """
    calendar = past.calendar
    assert calendar is not None
    multivariate = past.variables is not None
    if multivariate or (past.series is not None and data.index.nlevels == 1):
        if data.ndim == 1:
            raise ValueError(f"`{name}` must be a DataFrame with a row for each new date, or a long panel.")
        data = matching.with_columns(data, past.variables, name)
    if past.rows is None and past.series is not None and data.index.nlevels == 1:
        matching.positions(past.series, data.columns, f"`{name}` has a series that the fit lacks:")
        data = data.reindex(columns=past.series)
    values, new = sorted_rows(data, name, multivariate)
    if (new.series is None) != (past.series is None):
        raise ValueError(
            f"`{name}` must hold the same series as the fit, in a wide frame or indexed by (id, time)."
        )
    if new.rows is None and past.rows is not None:
        values, new = values.T.ravel(), new.long()
    if new.rows is not None and new.series is not None and past.series is not None:
        past = past.long()
        places = matching.positions(past.series, new.series, f"`{name}` has a series that the fit lacks:")
        rows = places[new.rows]
        order = np.argsort(rows, kind="stable")
        values, new = values[order], dataclasses.replace(new, stamps=new.stamps[order], rows=rows[order])
    rows = np.zeros(len(values), int) if new.rows is None else new.rows
    follows = new.follows
    stamps = in_zone_of(new.stamps, past.stamps, name)
    joined = past.last.append(stamps)
    earlier = joined[np.where(np.append(False, follows), np.arange(len(rows)) + len(past.last) - 1, rows)]
    if calendar.unit in ("number", "rows"):
        refuse_codes(earlier.to_numpy(), stamps.to_numpy(), np.ones(len(rows), bool), name, calendar.step)
    steps = np.where(stamps > earlier, calendar.of_series(rows).distances(earlier, stamps), 0)
    if (steps <= 0).any():
        at = np.argmax(steps <= 0)
        raise ValueError(
            f"`{name}` must continue the fit's calendar, but {stamps[at]} does not follow {earlier[at]}."
        )
    lengths = np.bincount(rows, steps, len(past.last)).astype(int)
    labels = dataclasses.replace(
        past, stamps=stamps, rows=new.rows, columns=columns_from_steps(steps[1:], follows)
    )
    if steps.max() > 1:
        holes.refuse_in_update(labels, earlier, steps, max(calendar.span, -past.columns.min()), name)
    grid = on_grid(values, labels, lengths.max())
    if new.rows is None:
        return grid, lengths[0], labels
    # A series without new rows keeps its last stamp, so that its forecasts start in the right place.
    idle = np.flatnonzero(lengths == 0)
    order = np.argsort(np.append(rows, idle), kind="stable")
    stamps, rows = stamps.append(past.last[idle])[order], np.append(rows, idle)[order]
    columns = np.append(labels.columns, np.full(len(idle), -1))[order]
    return grid, lengths, dataclasses.replace(labels, stamps=stamps, rows=rows, columns=columns)
