"""pandas indexes and the labels in them, as plain values and arrays."""

import datetime
import uuid
from typing import TYPE_CHECKING, Any

import numpy as np

from jts._extras import require

if TYPE_CHECKING:
    import pandas as pd


def take_apart(value: Any) -> tuple:
    """A kind, and the parts from which `put_together` rebuilds the value."""
    pd = require("pandas", "pandas")
    if isinstance(value, pd.MultiIndex):
        return "multi", tuple(value.levels), tuple(value.codes), tuple(value.names)
    if isinstance(value, pd.CategoricalIndex):
        return "categorical", value.codes, value.categories, value.ordered, value.name
    if isinstance(value, pd.PeriodIndex):
        return "periods", value.asi8, value.freqstr, value.name
    if isinstance(value, pd.DatetimeIndex):
        zone = value.tz and (
            getattr(value.tz, "key", None) or getattr(value.tz, "zone", None) or _zone_name(value)
        )
        dates = (value.tz_convert(None) if zone else value).to_numpy()
        return "dates", dates, zone, _frequency(value), value.name
    if isinstance(value, pd.Index):
        plain = isinstance(value.dtype, np.dtype) and value.dtype != object
        return "index", value.to_numpy() if plain else value.tolist(), str(value.dtype), value.name
    if isinstance(value, datetime.datetime | pd.Period):
        return "stamp", pd.Index([value])
    if isinstance(value, datetime.date | uuid.UUID):
        return "date" if isinstance(value, datetime.date) else "uuid", str(value)
    raise TypeError(
        f"Cannot save the label {value!r} of type {type(value).__name__}; use text, numbers or dates."
    )


def put_together(kind: str, *parts: Any) -> object:
    pd = require("pandas", "pandas")
    match kind, parts:
        case "multi", (levels, codes, names):
            return pd.MultiIndex(levels, codes, names=names)
        case "categorical", (codes, categories, ordered, name):
            return pd.CategoricalIndex(pd.Categorical.from_codes(codes, categories, ordered), name=name)
        case "periods", (ordinals, freq, name):
            return pd.PeriodIndex.from_ordinals(ordinals, freq=freq, name=name)
        case "dates", (values, zone, freq, name):
            dates = pd.DatetimeIndex(values, name=name)
            dates = dates.tz_localize("UTC").tz_convert(zone) if zone else dates
            return pd.DatetimeIndex(dates, freq=freq)
        case "index", (values, dtype, name):
            return pd.Index(
                list(values) if isinstance(values, tuple) else values, dtype, name=name, tupleize_cols=False
            )
        case "stamp", (index,):
            return index[0]
        case "date", (text,):
            return datetime.date.fromisoformat(text)
        case "uuid", (text,):
            return uuid.UUID(text)
    raise ValueError(f"unknown kind of label {kind!r}")


def _frequency(dates: "pd.DatetimeIndex") -> str | None:
    """The name of the frequency, unless that leaves out holidays or other details of a custom offset."""
    return dates.freqstr if dates.freqstr and not {"C", "<"} & set(dates.freqstr[:3]) else None


def _zone_name(dates: "pd.DatetimeIndex") -> str:
    """The name of a fixed offset, or of a dateutil zone."""
    if dates.tz.utcoffset(None) is None:
        return "dateutil/" + repr(dates.tz).split("'")[1].rpartition("zoneinfo/")[2]
    return str(datetime.timezone(dates.tz.utcoffset(None)))
