"""Saves and loads fits: a zip archive of NumPy arrays and one JSON description, with no pickle."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import jax
import numpy as np

from jts._extras import require
from jts._present import archives, stored_indexes
from jts._record import SAVED_TYPES, Batch

FORMAT_VERSION = 3
File = str | os.PathLike | IO[bytes]
_DAMAGE = (*archives.DAMAGE, KeyError, TypeError, AttributeError, ValueError)


def save(file: File, fit: Any) -> None:
    """Writes a fit, with its data and labels, to a path or a binary file.

    A path is replaced atomically: a reader sees the old file or the new one, never a part. The file keeps its
    permissions.
    """
    if not isinstance(fit, Batch):
        raise TypeError(
            f"`save` takes the file first and a jts fit second; got {type(fit).__name__} as the fit."
        )
    arrays: dict[str, Any] = {}
    content = {"value": encode(fit._unlabelled(), arrays), "labels": encode(fit._labels, arrays)}
    header = json.dumps({"format": "jts", "version": FORMAT_VERSION, **content})
    arrays["header"] = np.frombuffer(header.encode(), np.uint8)
    if not isinstance(file, str | os.PathLike):
        np.savez(file, allow_pickle=False, **arrays)
        return
    with archives.replacing(Path(file)) as stream:
        np.savez(stream, allow_pickle=False, **arrays)


def read(file: File, complete: Callable[[Any], Any]) -> Any:
    """Reads what `save` wrote. A value from before format 3 goes through `complete` for what it lacks."""
    with contextlib.ExitStack() as stack:
        stream = stack.enter_context(Path(file).open("rb")) if isinstance(file, str | os.PathLike) else file
        try:
            arrays = archives.read_arrays(stream)
            header = json.loads(arrays["header"].tobytes())
            if header["format"] == "jts" and header["version"] <= FORMAT_VERSION:
                if header["labels"] is not None and header["labels"]["type"] == "Labels":
                    require("pandas", "pandas")
                    require("jts._frames.labels", "pandas")
                value = decode(_migrated(header["value"], header["version"]), arrays)
                value = complete(value) if header["version"] < 3 else value
                return value._labelled(decode(header["labels"], arrays))
        except _DAMAGE as error:
            raise ValueError(f"{file} is not a jts file, or is truncated or damaged ({error}).") from error
    if header["format"] != "jts":
        raise ValueError(f"{file} is not a jts file.")
    raise ValueError(
        f"{file} has the newer format version {header['version']}, "
        f"and this jts reads up to {FORMAT_VERSION}; upgrade jts."
    )


def _migrated(node: dict, version: int) -> dict:
    """Version 1 held an update's predictions as a bare list. Fields that came later become None."""
    if version == 1 and (news := node["fields"].get("_news")):
        fields = dict(zip(("fitted", "residuals", "standardized"), news))
        node["fields"]["_news"] = {"type": "Predictions", "fields": fields}
    if version < 3 and "_estimate" in node["fields"]:
        node["fields"]["_updated"], state = None, node["fields"]["_estimate"]["fields"]["state"]
        state["fields"] |= dict.fromkeys(["uncertainty"] + ["dropped"] * (state["type"] == "VectorState"))
    if version < 3 and node["type"].endswith("Backtest"):
        node["fields"]["df"] = None
    return node


def encode(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        array, name = np.asarray(value), str(len(arrays))
        # Regressors shared by a batch are a broadcast view; one copy is enough.
        arrays[name] = array[tuple(slice(None if stride else 1) for stride in array.strides)]
        return {"array": name, "shape": array.shape}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    cls: Any = type(value)
    if cls in SAVED_TYPES.values():
        names = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(cls)]
        return {
            "type": cls.__name__,
            "fields": {name: encode(getattr(value, name), arrays) for name in names},
        }
    if cls in (tuple, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"dict": {name: encode(item, arrays) for name, item in value.items()}}
    return {"pandas": encode(stored_indexes.take_apart(value), arrays)}


def decode(node: Any, arrays: Any) -> Any:
    match node:
        case {"array": name, "shape": shape}:
            array = arrays[name]
            return array[()] if array.shape == tuple(shape) else np.broadcast_to(array, shape)
        case {"type": name, "fields": fields}:
            return SAVED_TYPES[name](**{field: decode(item, arrays) for field, item in fields.items()})
        case {"dict": items}:
            return {name: decode(item, arrays) for name, item in items.items()}
        case {"pandas": parts}:
            return stored_indexes.put_together(*decode(parts, arrays))
        case list():
            return tuple(decode(item, arrays) for item in node)
    return node
