"""Loads what any release saved, and works out from its data what earlier formats did not hold."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jts._backend.per_series import per_series
from jts._execution.execute import Operand, namespace, run
from jts._present import storage
from jts.compose.backtests import Backtest
from jts.core.estimate import Estimate
from jts.core.fit import Fit, no_news
from jts.core.forecast import Forecast
from jts.models.arima import filtering as arima_filtering
from jts.models.arima import spec as arima_spec
from jts.models.arima.uncertainty import Uncertainty
from jts.models.var import error_correction, filtering, fitting, regression, uncertainty
from jts.models.var.uncertainty import VectorUncertainty


def load(file: storage.File) -> Any:
    """Reads what `save` wrote, as NumPy arrays or, if it had labels, as pandas data.

    A truncated or damaged file raises ValueError.
    """
    return storage.read(file, _completed)


def _completed(value: Any) -> Any:
    """Fills in the fields that came with format 3, which are None in a value from an earlier one."""
    if isinstance(value, Forecast | Backtest):
        return dataclasses.replace(value, df=namespace(value.std).full_like(value.std, np.inf))
    if not isinstance(value, Fit):
        return value
    spec, state, batch = value._spec, value._estimate.state, value.batch_shape
    if isinstance(spec, arima_spec.Spec):
        known = _with_news(value, value._over_sample(_arima_uncertainty))
        pooled = (state.pooled_variance > 0).any(-1)
        lag_nobs: Any = np.where(pooled, known.nobs.sum(dtype=np.int32), known.nobs)[()]
        state = state._replace(uncertainty=known._replace(lag_nobs=lag_nobs))
    else:
        dropped = np.zeros((*batch, value._exog.shape[-1]), bool)
        state = state._replace(uncertainty=value._over_sample(_vector_uncertainty), dropped=dropped)
    blank, flags = no_news(value._y, len(batch))
    news, flags = (blank, flags) if value._news is None else (value._news, ~flags)
    return dataclasses.replace(
        value, _estimate=value._estimate._replace(state=state), _news=news, _updated=flags
    )


def _was_searched_for(estimate: Estimate) -> Array:
    return (estimate.steps > 0) | (estimate.gradient_norm > 0)


@per_series
def _arima_uncertainty(
    spec: arima_spec.Spec, estimate: Estimate, y: Array, exog: Array
) -> arima_filtering.ARIMAState:
    """The state at the end of the sample, with its uncertainty."""
    free, params = estimate.state.free, estimate.params
    state, start = arima_filtering.initial_state(spec, params, y, exog, estimate.state.orders)
    basis = jnp.diag(free[spec.n_arma :].astype(y.dtype))
    state = arima_filtering.through_fitted_sample(spec, params, state, basis, y, exog, start).state
    estimated = _was_searched_for(estimate) | ~free[: spec.n_arma].any()
    return state._replace(
        uncertainty=optax.tree.where(estimated, state.uncertainty, optax.tree.zeros_like(state.uncertainty))
    )


def _with_news(fit: Fit, state: arima_filtering.ARIMAState) -> Uncertainty:
    """Takes it through the updates, whose regressors were not kept: the sample's last ones stand in."""
    lengths, batch = fit._estimate.state.time - state.time, fit.batch_shape
    if not lengths.any():
        return state.uncertainty
    exog = np.nan_to_num(fit._exog[..., -1:, :]).repeat(lengths.max(), -2)
    news = (
        Operand(np.zeros(exog.shape[:-1], exog.dtype), batch, True),
        Operand(exog, batch, True),
        Operand(lengths, batch),
    )
    earlier = Operand(fit._estimate._replace(state=state), batch)
    return run(arima_filtering.update, (fit._spec,), earlier, *news, timed_results=(False, True))[
        0
    ].state.uncertainty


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
        fitted = filtering.predict_sample(spec, estimate, y, exog).fitted
        again = fitting.with_uncertainty(spec, estimate, jnp.zeros(exog.shape[1], bool), y, fitted, exog)
        estimated = _was_searched_for(estimate)
    return optax.tree.where(
        estimated, again.state.uncertainty, uncertainty.certain(spec.form(estimate.params))
    )
