"""Lets `jax.export` serialise functions that take or return the parameters and results of jts."""

import json

import jax

from jts._present import schema
from jts._present.storage import decode, encode
from jts._record import Batch


def register_types() -> None:
    """Names each pytree of the saved format. Static fields, such as a model, become JSON."""
    for cls in (schema.layout_named(x).cls for x in schema.TYPES if x not in schema.NEEDS_PANDAS):
        name = cls.__name__
        if issubclass(cls, tuple):
            jax.export.register_namedtuple_serialization(cls, serialized_name=f"jts.{name}")
        elif issubclass(cls, Batch):
            jax.export.register_pytree_node_serialization(
                cls,
                serialized_name=f"jts.{name}",
                serialize_auxdata=_to_bytes,
                deserialize_auxdata=_from_bytes,
            )


def _to_bytes(static: tuple) -> bytes:
    return json.dumps(encode(static, {})).encode()


def _from_bytes(text: bytes) -> tuple:
    return decode(json.loads(text), {})
