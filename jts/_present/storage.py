"""Saves and loads fits: a zip archive of NumPy arrays and one JSON description, with no pickle."""

import contextlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import jax
import numpy as np

from jts._extras import require
from jts._present import archives, schema, stored_indexes, upgrades
from jts._present.upgrades import Node
from jts._record import Batch, labels_of, with_labels, without_labels

File = str | os.PathLike | IO[bytes]
_DAMAGE = (*archives.DAMAGE, KeyError, TypeError, AttributeError, ValueError)


def save(file: File, fit: Batch) -> None:
    """Writes a fit, with its data and labels, to a path or a binary file.

    A path is replaced atomically: a reader sees the old file or the new one, never a part. The file keeps its
    permissions.
    """
    if not isinstance(fit, Batch):
        raise TypeError(
            f"`save` takes the file first and a jts fit second; got {type(fit).__name__} as the fit."
        )
    arrays: dict[str, np.ndarray] = {}
    content = {"value": encode(without_labels(fit), arrays), "labels": encode(labels_of(fit), arrays)}
    header = json.dumps({"format": "jts", "version": schema.FORMAT_VERSION, **content})
    arrays["header"] = np.frombuffer(header.encode(), np.uint8)
    if not isinstance(file, str | os.PathLike):
        np.savez(file, allow_pickle=False, **arrays)
        return
    with archives.replacing(Path(file)) as stream:
        np.savez(stream, allow_pickle=False, **arrays)


def read(file: File, complete: Callable[[dict[str, Any], int], dict[str, Any]]) -> Any:
    """Reads what `save` wrote. The parts of a value from an earlier format go through `complete`."""
    with contextlib.ExitStack() as stack:
        stream = stack.enter_context(Path(file).open("rb")) if isinstance(file, str | os.PathLike) else file
        try:
            arrays = archives.read_arrays(stream)
            header = json.loads(arrays["header"].tobytes())
            if header["format"] == "jts" and (version := header["version"]) <= schema.FORMAT_VERSION:
                value, labels = (upgrades.upgraded(header[key], version) for key in ("value", "labels"))
                parts = {key: decode(node, arrays) for key, node in value["fields"].items()}
                parts = parts if version == schema.FORMAT_VERSION else complete(parts, version)
                return with_labels(_built(value["type"], parts), decode(labels, arrays))
        except schema.UnknownModelError:
            raise
        except _DAMAGE as error:
            raise ValueError(f"{file} is not a jts file, or is truncated or damaged ({error}).") from error
    if header["format"] != "jts":
        raise ValueError(f"{file} is not a jts file.")
    raise ValueError(
        f"{file} has the newer format version {header['version']}, "
        f"and this jts reads up to {schema.FORMAT_VERSION}; upgrade jts."
    )


def encode(
    value: Any, arrays: dict[str, np.ndarray], layouts: dict[type, schema.Layout] | None = None
) -> Node:
    """A description of `value` for JSON. Its arrays go into `arrays`."""
    layouts = {} if layouts is None else layouts
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        array, name = np.asarray(value), str(len(arrays))
        # Regressors shared by a batch are a broadcast view; one copy is enough.
        arrays[name] = array[tuple(slice(None if stride else 1) for stride in array.strides)]
        return {"array": name, "shape": array.shape}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    layouts |= schema.layouts_of(type(value))
    if layout := layouts.get(type(value)):
        fields = {key: encode(getattr(value, x), arrays, layouts) for key, x in layout.attributes.items()}
        return {"type": layout.name, "fields": fields}
    if type(value) in (tuple, list):
        return [encode(item, arrays, layouts) for item in value]
    if isinstance(value, dict):
        return {"dict": {name: encode(item, arrays, layouts) for name, item in value.items()}}
    if isinstance(value, Batch) or callable(value):
        raise TypeError(
            f"A file cannot hold {value!r}. Save a whole fit, of a model whose options are plain values."
        )
    return {"pandas": encode(stored_indexes.take_apart(value), arrays)}


def _built(name: str, parts: dict[str, Any]) -> Any:
    layout = schema.layout_named(name)
    return layout.cls(**{layout.attributes[key]: part for key, part in parts.items()})


def decode(node: Node, arrays: dict[str, np.ndarray]) -> Any:
    match node:
        case {"array": name, "shape": shape}:
            array = arrays[name]
            return array[()] if array.shape == tuple(shape) else np.broadcast_to(array, shape)
        case {"type": name, "fields": fields}:
            if name in schema.NEEDS_PANDAS:
                require("pandas", "pandas")
            return _built(name, {key: decode(item, arrays) for key, item in fields.items()})
        case {"dict": items}:
            return {name: decode(item, arrays) for name, item in items.items()}
        case {"pandas": parts}:
            return stored_indexes.put_together(*decode(parts, arrays))
        case list():
            return tuple(decode(item, arrays) for item in node)
    return node
