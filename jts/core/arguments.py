"""Reads the arguments that all models share: parameters and the optimiser's settings."""

import dataclasses
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import optax

from jts._execution.execute import Operand, common_batch, namespace
from jts._frames import checks, matching
from jts._frames.data import Data
from jts._frames.values import as_real, is_pandas
from jts._optimize.minimize import Settings
from jts._record import Record, labels_of, take_series, without_labels
from jts._tables import VARIABLE_AXES, axes_of, names_along
from jts._types import UserData

Shapes = Mapping[str, tuple[Any, ...]]  # Sizes, or None where any will do.


def read_settings(
    optimizer: optax.GradientTransformation | None, max_steps: int | None, tol: float | None
) -> Settings:
    if optimizer is not None and not (hasattr(optimizer, "init") and hasattr(optimizer, "update")):
        raise TypeError(
            f"`optimizer` must be an optax transformation, such as optax.adam(0.05); got {optimizer!r}."
        )
    if tol is not None and not (isinstance(tol, numbers.Real) and tol >= 0):
        raise ValueError(f"`tol` must be a static, non-negative number; got {tol!r}.")
    if max_steps is not None:
        max_steps = checks.whole_number(max_steps, "max_steps")
    return Settings(optimizer, max_steps, tol)


def conform[P: Record](cls: type[P], values: Mapping[str, UserData], shapes: Shapes) -> P:
    """A record whose fields end in `shapes`, where None is any size, and share one batch shape."""
    return cls(**with_one_batch({name: as_real(value, name) for name, value in values.items()}, shapes)[0])


def with_one_batch(arrays: dict[str, Any], shapes: Shapes) -> tuple[dict[str, Any], tuple[int, ...]]:
    batches = {}
    for name, array in arrays.items():
        core = shapes[name]
        if array.ndim == len(core) - 1 and core[0] in (1, None):
            arrays[name] = array = array[None]
        depth = array.ndim - len(core)
        if depth < 0 or any(size not in (None, got) for size, got in zip(core, array.shape[depth:])):
            wanted = str(core).replace("None", "m")
            raise ValueError(
                f"For this model `{name}` must have shape {wanted} after any batch axes; got {array.shape}."
            )
        batches[name] = array.shape[:depth]
    batch = common_batch([Operand(None, shape) for shape in batches.values()])
    for name, array in arrays.items():
        if batches[name] != batch:
            arrays[name] = namespace(array).broadcast_to(array, batch + array.shape[len(batches[name]) :])
    return arrays, batch


def read_params[P: Record](
    params: object, cls: type[P], shapes: Shapes, data: Data | None = None, name: str = "params"
) -> Operand:
    """Checks parameters against the model, and matches labelled ones to labelled data."""
    if not isinstance(params, cls):
        raise TypeError(
            f"`{name}` must be {cls.__name__}, from model.params, model.constrain or fit.params; "
            f"got {type(params).__name__}."
        )
    plain = without_labels(params)
    fields = {x.name: getattr(plain, x.name) for x in dataclasses.fields(params)}
    known, arrays = labels_of(params), conform(cls, fields, shapes)
    if data is not None:
        for kind, axes in ("variables", VARIABLE_AXES), ("regressors", ("regressor",)):
            order = matching.column_order(names_along(known, kind), data.names_along(kind), name)
            arrays = arrays if order is None else _reordered(arrays, axes, order)
        series = _series_of(fields) if known is None else names_along(known, "series")
        if series is not None and (wanted := data.names_along("series")) is not None and arrays.batch_shape:
            arrays = take_series(arrays, matching.positions(series, wanted, f"`{name}` lacks the series"))
    return Operand(arrays, arrays.batch_shape)


def _reordered[P: Record](params: P, axes: tuple[str, ...], order: np.ndarray) -> P:
    """The parameters with their entries along each of these axes in another order."""
    fields = {}
    for field, names in axes_of(params).items():
        value = getattr(params, field)
        for position, axis in enumerate(names, -len(names)):
            value = value.take(order, position) if axis in axes else value
        fields[field] = value
    return dataclasses.replace(params, **fields)


def _series_of(fields: Mapping[str, Any]) -> Any:
    """The labels that a batch's fields still carry after `dataclasses.replace`."""
    tables = (x for x in fields.values() if is_pandas(x) and x.size)
    return next((table.index.get_level_values(0).unique() for table in tables), None)


def read_raw(raw: UserData, least: int) -> Operand:
    """Unconstrained parameters: a vector, or a batch of vectors."""
    raw = as_real(raw, "raw")
    if not raw.ndim or raw.shape[-1] < least:
        raise ValueError(
            f"`raw` must end in an axis of at least {least} numbers, as from model.unconstrain; "
            f"got shape {raw.shape}."
        )
    return Operand(raw, raw.shape[:-1])
