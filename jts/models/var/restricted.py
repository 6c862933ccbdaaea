"""Fits a multivariate model with some parameters fixed."""

import math

import jax.numpy as jnp

from jts._backend.per_series import per_series
from jts._kernels.floats import safe_sqrt
from jts._kernels.masks import count_true
from jts._optimize.minimize import Settings
from jts._record import Parameters
from jts._types import Regressors, System
from jts.core import engine, maximization
from jts.core.entries import Fixed
from jts.core.estimate import Estimate
from jts.core.restriction import Restricted
from jts.models.var.dynamics import VectorDynamics


def fit[P: Parameters](
    dynamics: VectorDynamics[P],
    settings: Settings,
    y: System,
    exog: Regressors,
    fixed: Fixed,
    full: Estimate[P],
) -> Estimate[P]:
    """`full` is the estimate without restrictions."""
    estimate = maximization.fit(Restricted(dynamics), settings, y, exog, fixed, full)
    return _with_share_of_uncertainty(estimate, full)


@per_series
def _with_share_of_uncertainty(estimate: Estimate, full: Estimate) -> Estimate:
    """Takes each estimated coefficient to add an equal share of what all do to a forecast's variance."""
    (estimate, full), k = engine.if_converged(estimate, full), len(estimate.params.cov)
    assert estimate.fixed is not None
    marks, n_cov = estimate.fixed.cov | estimate.fixed.cov.T, math.comb(k + 1, 2)
    n_free = estimate.n_params - n_cov + count_true(jnp.tril(marks))
    known = full.state.uncertainty
    share = n_free.astype(known.whitening.dtype) / jnp.maximum(full.n_params - n_cov, 1)
    known = known._replace(
        n_coefficients=share * known.n_coefficients, whitening=safe_sqrt(share) * known.whitening
    )
    return estimate._replace(state=estimate.state._replace(uncertainty=known, dropped=full.state.dropped))
