"""Lets `jax.export` serialise functions that take or return the parameters and results of jts."""

import json
from typing import Any

import jax

from jts._present.storage import decode, encode
from jts._record import SAVED_TYPES, Batch


def register_types() -> None:
    """Gives each pytree its name from the saved format. Static fields, such as a model, become JSON."""
    for name, cls in SAVED_TYPES.items():
        if issubclass(cls, tuple):
            jax.export.register_namedtuple_serialization(cls, serialized_name=f"jts.{name}")
        elif issubclass(cls, Batch):
            jax.export.register_pytree_node_serialization(
                cls,
                serialized_name=f"jts.{name}",
                serialize_auxdata=_to_bytes,
                deserialize_auxdata=_from_bytes,
            )


def _to_bytes(static: Any) -> bytes:
    return json.dumps(encode(static, {})).encode()


def _from_bytes(text: bytes) -> Any:
    return decode(json.loads(text), {})
