"""The results of fitting exponential smoothing."""

import numpy as np
from jax import Array

from jts._backend.per_series import per_series
from jts._execution.execute import is_concrete, run
from jts._frames.data import labelled
from jts._record import Record, axes, with_labels
from jts._types import Field, Regressors, Series, Values
from jts.core import engine
from jts.core.estimate import Estimate
from jts.core.series_fit import SeriesFit
from jts.core.stepwise.dynamics import StepwiseDynamics
from jts.models.ets.recursion import ETSParams

_N_RATES = 4  # alpha, beta, gamma and phi lead the parameters.


class ETSComponents(Record):
    """The states after each point. A multiplicative `season` is a share of the level."""

    level: Field = axes("time")
    trend: Field = axes("time")
    season: Field = axes("time")


class ETSFit[P: ETSParams](SeriesFit[P]):
    """A fitted model of exponential smoothing, or a batch of them."""

    @property
    def components(self) -> ETSComponents:
        """The level, trend and season over the data that was fitted."""
        if is_concrete(self._is_updated) and self._is_updated.any():
            raise ValueError(
                "An updated fit has no `components`; ask `model.filter(fit.params, y)` for them."
            )
        y, exog = self._sample
        found = run(_components, (self._dynamics,), self._operand, y.operand, exog, timed_results=True)
        return with_labels(found, self._labels)

    @property
    def _n_lag_coefficients(self) -> Array:
        return (~self._estimate.details.held[..., :_N_RATES]).sum(-1, dtype=np.int32)

    @property
    def _most_lag_coefficients(self) -> int:
        return _N_RATES


class AutoETSFit[P: ETSParams](ETSFit[P]):
    """An `ETSFit` in which each series has its own form. Absent terms are zero, and `phi` one."""

    @property
    def form(self) -> Values:
        """The error, trend and season of each series, such as "MAdM"."""
        return labelled(self._chosen()["form"], (), self._labels)

    def _chosen(self) -> dict[str, np.ndarray]:
        params = self._estimate.params
        _, has_trend, has_season, is_damped = np.moveaxis(
            ~np.asarray(self._estimate.details.held)[..., :_N_RATES], -1, 0
        )
        error, season = (
            np.where(getattr(params, f"multiplicative_{x}") > 0, "M", "A") for x in ("error", "season")
        )
        trend = np.where(is_damped, "Ad", np.where(has_trend, "A", "N"))
        return {"form": error + trend + np.where(has_season, season, "N")}

    def _title(self) -> str:
        return str(self.model) if self.batch_shape else f"ETS({self.form}), chosen by AICc"


@per_series
def _components(dynamics: StepwiseDynamics, estimate: Estimate, y: Series, exog: Regressors) -> ETSComponents:
    estimate, y, exog = engine.if_converged(estimate, y, exog)
    level, trend, seasons = dynamics.states(estimate.params, y, exog)
    return ETSComponents(level, trend, seasons[:, -1])
