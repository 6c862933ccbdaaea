"""Loads what any release saved, and works out from its data what earlier formats did not hold."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jts._backend.per_series import per_series
from jts._execution.execute import Operand, run
from jts._present import storage
from jts.core import engine
from jts.core.estimate import Estimate
from jts.core.fit import no_update
from jts.models.arima import filtering as arima_filtering
from jts.models.arima import spec as arima_spec
from jts.models.arima.dynamics import ARIMADynamics
from jts.models.arima.uncertainty import Uncertainty
from jts.models.var import error_correction, filtering, fitting, regression, uncertainty
from jts.models.var.uncertainty import VectorUncertainty


def load(file: storage.File) -> Any:
    """Reads what `save` wrote, as NumPy arrays or, if it had labels, as pandas data.

    A truncated or damaged file raises ValueError.
    """
    return storage.read(file, _completed)


def _completed(parts: dict[str, Any], version: int) -> dict[str, Any]:
    """Fills in what a file of an earlier version lacks. The keys are those of the schema."""
    if "df" in parts and parts["df"] is None:
        return parts | {"df": np.full_like(parts["std"], np.inf)}
    if "estimate" not in parts:
        return parts
    estimate, y, last_update = parts["estimate"], parts["y"], parts["last_update"]
    spec, batch = parts["model"].dynamics.spec, np.shape(estimate.status)
    if isinstance(spec, arima_spec.Spec):
        variances = estimate.details.pooled_cov
        pooled = variances[..., None] * np.eye(spec.n_arma, dtype=y.dtype) if (variances > 0).any() else None
        estimate = estimate._replace(details=estimate.details._replace(pooled_cov=pooled))
    elif "method" in parts:
        spec = dataclasses.replace(spec, conditional=parts["method"] == "ols")
    if version < 3:
        estimate = _with_uncertainty(spec, estimate, y, parts["exog"])
    blank, flags = no_update(y, len(batch))
    is_updated = parts["is_updated"] if version > 2 else flags if last_update is None else ~flags
    if is_updated.any():  # The log densities of the new points were not kept.
        unknown = np.full(last_update.fitted.shape[: len(batch) + 1], np.nan, y.dtype)
        blank = last_update._replace(log_density=unknown)
    return parts | {"estimate": estimate, "last_update": blank, "is_updated": is_updated}


def _with_uncertainty(spec: Any, estimate: Estimate, y: np.ndarray, exog: np.ndarray) -> Estimate:
    batch = np.shape(estimate.status)
    operands = Operand(estimate, batch), Operand(y, batch, True), Operand(exog, batch, True)
    if not isinstance(spec, arima_spec.Spec):
        known, dropped = (
            run(_vector_uncertainty, (spec,), *operands),
            np.zeros((*batch, exog.shape[-1]), bool),
        )
        return estimate._replace(state=estimate.state._replace(uncertainty=known, dropped=dropped))
    known = _through_updates(spec, estimate, exog, run(_arima_uncertainty, (spec,), *operands))
    is_pooled = estimate.details.pooled_cov is not None
    lag_nobs = np.full(batch, known.nobs.sum(), np.int32)[()] if is_pooled else known.nobs
    estimate = estimate._replace(details=estimate.details._replace(lag_nobs=lag_nobs))
    return arima_filtering.with_uncertainty(estimate, known)


def _was_searched_for(estimate: Estimate) -> Array:
    return (estimate.steps > 0) | (estimate.gradient_norm > 0)


@per_series
def _arima_uncertainty(
    spec: arima_spec.Spec, estimate: Estimate, y: Array, exog: Array
) -> arima_filtering.ARIMAState:
    """The state at the end of the sample, with its uncertainty."""
    free = estimate.details.free
    first, start = arima_filtering.first_estimate(
        spec, estimate.params, y, exog, estimate.details.differences
    )
    basis = jnp.diag(free[spec.n_arma :].astype(y.dtype))
    state = arima_filtering.through_fitted_sample(spec, first, basis, y, exog, start).state
    estimated = _was_searched_for(estimate) | ~free[: spec.n_arma].any()
    return state._replace(
        uncertainty=optax.tree.where(estimated, state.uncertainty, optax.tree.zeros_like(state.uncertainty))
    )


def _through_updates(
    spec: arima_spec.Spec, estimate: Estimate, exog: np.ndarray, state: arima_filtering.ARIMAState
) -> Uncertainty:
    """Carries the state's uncertainty on. The sample's last regressors stand in for the updates'."""
    lengths, batch = estimate.state.time - state.time, np.shape(estimate.status)
    if not lengths.any():
        return state.uncertainty
    exog = np.nan_to_num(exog[..., -1:, :]).repeat(lengths.max(), -2)
    points = Operand(np.zeros(exog.shape[:-1], exog.dtype), batch, True), Operand(exog, batch, True)
    operands = Operand(estimate._replace(state=state), batch), *points, Operand(lengths, batch)
    later, _ = run(engine.update, (ARIMADynamics(spec),), *operands, timed_results=(False, True))
    return later.state.uncertainty


@per_series
def _vector_uncertainty(spec: Any, estimate: Estimate, y: Array, exog: Array) -> VectorUncertainty:
    if spec.conditional:
        again = (
            error_correction.fit(spec, y, exog)
            if isinstance(spec, error_correction.Spec)
            else regression.fit(spec, y, exog)[0]
        )
        estimated = jnp.allclose(again.params.cov, estimate.params.cov, rtol=1e-3, atol=0)
    else:
        fitted = filtering.through_sample(spec, spec.form(estimate.params), y, exog).predictions.fitted
        again = fitting.with_uncertainty(spec, estimate, jnp.zeros(exog.shape[1], bool), y, fitted, exog)
        estimated = _was_searched_for(estimate)
    return optax.tree.where(
        estimated, again.state.uncertainty, uncertainty.certain(spec.form(estimate.params))
    )
