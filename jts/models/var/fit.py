"""The results of fitting multivariate models."""

import abc
import collections
import dataclasses
import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from jax import Array

from jts._execution.execute import Operand, namespace, run
from jts._execution.keys import run_random
from jts._frames import checks
from jts._frames.data import labelled
from jts._present.summary import Table, coefficient_table
from jts._record import Parameters, with_labels
from jts._stats.distributions import TestResult
from jts._tables import axes_of, axis_names, entry_names
from jts._types import Values
from jts.core import criteria
from jts.core.forecast import VectorForecast
from jts.models.linear import LinearFit
from jts.models.var import diagnostics, error_correction, regression, residual_tests, responses
from jts.models.var.dynamics import VectorDynamics
from jts.models.var.varma_spec import VARParams

Variables = Any  # A position or a label, or a list of them.

_RESPONSE_AXES = ("lag", "response", "shock")


class VectorFit[P: Parameters](LinearFit[P, VectorForecast]):
    """A fitted multivariate model, or a batch of them.

    Criteria are per row, on statsmodels' scale for VARs: log det(cov) plus a penalty for the
    coefficients.
    """

    _value_axes: ClassVar = ("time", "variable")
    _criteria: ClassVar = {"AIC": "aic", "BIC": "bic", "HQIC": "hqic", "FPE": "fpe"}

    @property
    def fpe(self) -> Values:
        """The final prediction error."""
        logarithm = self._criterion(partial(criteria.log_fpe, self._k))
        return namespace(logarithm).exp(logarithm)

    @property
    def residual_cov(self) -> Values:
        """The shock covariance behind errors, intervals and responses.

        For a VAR fitted by least squares it is adjusted for degrees of freedom; else it is `params.cov`.
        """
        return self._matrix(run(diagnostics.residual_moments, (self._spec,), self._operand)[0])

    @property
    def residual_corr(self) -> Values:
        """The correlations of the shocks."""
        return self._matrix(run(diagnostics.residual_moments, (self._spec,), self._operand)[1])

    @property
    def is_stable(self) -> Values:
        """Whether the autoregression has no root in the unit disc."""
        return self._per_series(self.model.is_stable(self._estimate.params))

    def irf(self, steps: int = 10, *, orthogonal: bool = False, cumulative: bool = False) -> Values:
        """Responses, (steps + 1, response, shock), to unit shocks.

        If `orthogonal`, the shocks are the columns of the Cholesky factor of `residual_cov`.
        """
        static = self._spec, checks.whole_number(steps, "steps"), bool(orthogonal), bool(cumulative)
        return labelled(run(responses.impulse_responses, static, self._operand), _RESPONSE_AXES, self._labels)

    def irf_bands(
        self,
        key: Array,
        steps: int = 10,
        *,
        orthogonal: bool = False,
        cumulative: bool = False,
        draws: int = 500,
        level: float = 0.95,
    ) -> tuple[Values, Values]:
        """Lower and upper percentile bands for `irf`, by a residual bootstrap."""
        if self._estimate.fixed is not None:
            raise ValueError("Bootstrap bands refit by least squares, which cannot hold parameters `fixed`.")
        options = checks.whole_number(steps, "steps"), bool(orthogonal), bool(cumulative)
        draws, level = checks.whole_number(draws, "draws", 2), float(checks.probability(level, "level"))
        static = self._spec, self._refit, options, draws, level
        y, exog = self._sample
        operands = self._operand, y.operand, exog
        lower, upper = run_random(responses.response_bands, static, key, *operands, slow=True)
        return labelled(lower, _RESPONSE_AXES, self._labels), labelled(upper, _RESPONSE_AXES, self._labels)

    def fevd(self, steps: int = 10) -> Values:
        """The share of each orthogonal shock in the forecast variance: (steps, variable, shock)."""
        static = self._spec, checks.whole_number(steps, "steps", 1)
        shares = run(responses.variance_decomposition, static, self._operand)
        return labelled(shares, ("step", "variable", "shock"), self._labels)

    def instantaneous_causality(
        self, cause: Variables, effect: Variables = None, *, small_sample: bool = True
    ) -> TestResult:
        """Tests that the shocks of `cause` and of `effect`, by default all others, are uncorrelated.

        The statistic is Rao's F for Wilks' lambda or, without `small_sample`, Wald's chi-square.
        """
        static = *self._groups(cause, effect), bool(small_sample)
        return with_labels(self._over_sample(diagnostics.instantaneous_causality, *static), self._labels)

    def whiteness(self, lags: int | None = None, *, adjusted: bool = True) -> TestResult:
        """The portmanteau test for residual autocorrelation.

        `adjusted` weighs each lag by its observed pairs, as Ljung-Box does, and allows in the p-value for
        the sample's size and the fitted regressors. Without it, the test is the textbook's chi-square.
        """
        fitted = self._spec.n_dynamic(self._k)
        order = math.ceil(fitted / self._k**2)
        residuals, (y, exog) = self._standardized, self._sample
        if lags is None:
            lags = max(10, order + 4)
        else:
            lags = checks.lags_within(lags, residuals.tree.shape[-2], minimum=order + 1)
        if not adjusted:
            result = run(residual_tests.whiteness, (lags, fitted), residuals)
        elif residuals.tree.shape != self._y.shape:
            result = run(residual_tests.whiteness_after_update, (lags,), residuals)
        else:
            operands = self._operand, Operand(self._is_updated, self.batch_shape), y.operand, exog, residuals
            result = run(residual_tests.adjusted_whiteness, (self._spec, lags), *operands)
        return with_labels(result, self._labels)

    def normality(self, *, small_sample: bool = True) -> TestResult:
        """The multivariate Jarque-Bera test of the residuals; without `small_sample`, by the chi-square."""
        result = run(residual_tests.normality, (bool(small_sample),), self._standardized)
        return with_labels(result, self._labels)

    @property
    def _spec(self) -> Any:
        return self.model.dynamics.spec

    @property
    def _dynamics(self) -> VectorDynamics[P]:
        return VectorDynamics(self._spec)

    def _over_sample[Result](self, function: Callable[..., Result], *static: Hashable) -> Result:
        """Runs `function(spec, *static, estimate, y, exog)` on the data that was fitted."""
        y, exog = self._sample
        return run(function, (self._spec, *static), self._operand, y.operand, exog)

    def _coefficient_tables(self) -> list[Table]:
        names = [str(name) for name in axis_names("variable", self._k, self._labels)]
        rows = [[name, *row] for name, row in zip(names, np.asarray(self.residual_corr))]
        return [
            *self._tables_along("equation", "Equation for {}"),
            *self._relation_tables(),
            Table("Residual correlations", ["", *names], rows),
        ]

    def _relation_tables(self) -> list[Table]:
        return []

    def _tables_along(self, axis: str, caption: str, but: str = "") -> list[Table]:
        """A table for each position along this axis, of the fields that have it."""
        columns = list(self._inference().values())
        tables: dict[int, dict] = collections.defaultdict(dict)
        for field, axes in axes_of(columns[0]).items():
            if axis in axes and field != but and self._is_present(field):
                values = np.moveaxis(np.stack([getattr(x, field) for x in columns], -1), axes.index(axis), 0)
                names = entry_names(field, [x for x in axes if x != axis], values.shape[1:-1], self._labels)
                for position, part in enumerate(values):
                    tables[position] |= dict(zip(names, part.reshape(len(names), len(columns))))
        headings = axis_names(axis, len(tables), self._labels)
        return [
            coefficient_table(caption.format(x), entries) for x, entries in zip(headings, tables.values())
        ]

    @property
    def _k(self) -> int:
        return self._y.shape[-1]

    @property
    @abc.abstractmethod
    def _refit(self) -> Callable:
        """The least-squares estimator that the bootstrap repeats."""

    def _tests(self) -> dict[str, TestResult]:
        return {"Portmanteau": self.whiteness(), "Jarque-Bera": self.normality()}

    def _matrix(self, values: Array) -> Values:
        return labelled(values, ("variable", "other"), self._labels)

    def _criterion_of(self, penalty: Callable, likelihood: Array, k: Array, n: Array) -> Array:
        log_det = -2 * likelihood / n - self._k * (1 + math.log(2 * math.pi))
        return log_det + penalty(k - math.comb(self._k + 1, 2), n) / n

    def _groups(self, cause: Variables, effect: Variables) -> tuple[tuple[int, ...], tuple[int, ...]]:
        names = [] if self._labels is None else list(self._labels.variables)

        def position(key: Variables, argument: str) -> int:
            if key in names:
                return names.index(key)
            if isinstance(key, int | np.integer) and -self._k <= key < self._k:
                return int(key) % self._k
            raise ValueError(
                f"`{argument}` must name variables among {names or list(range(self._k))}; got {key!r}."
            )

        def positions(keys: Variables, argument: str) -> tuple[int, ...]:
            several = np.ndim(keys) and not (isinstance(keys, tuple) and keys in names)
            return tuple(sorted({position(key, argument) for key in (keys if several else [keys])}))

        causes = positions(cause, "cause")
        others = tuple(i for i in range(self._k) if i not in causes)
        effects = others if effect is None else positions(effect, "effect")
        if not causes or not effects or set(causes) & set(effects):
            raise ValueError("`cause` and `effect` must be two groups of variables with none in common.")
        return causes, effects


class VARFit(VectorFit[VARParams]):
    """A fitted VAR or VARMA model, or a batch of them. `params` and `stderr` are `VARParams`."""

    method: str = dataclasses.field(default="ols", metadata={"static": True})
    _moments: regression.RegressorMoments | None = None

    def granger(self, cause: Variables, effect: Variables = None, *, small_sample: bool = True) -> TestResult:
        """The F test that no lag of `cause` helps to predict `effect`, by default all others.

        Variables are given by position or label, singly or in a list. The statistic is Rao's F for Wilks'
        lambda or, without `small_sample`, Wald's over its degrees of freedom, as in R and statsmodels.
        """
        if self.model.q or not self.model.p:
            raise ValueError(f"The Granger test needs a VAR with at least one lag; this is a {self.model}.")
        options = *self._groups(cause, effect), bool(small_sample)
        spec, estimate, moments = self._spec, self._operand, self._moments
        # The F distribution is that of least-squares estimates without restrictions.
        if self._estimate.fixed is not None or (small_sample and self.method != "ols"):
            spec, (y, exog) = dataclasses.replace(spec, conditional=True), self._sample
            refitted, moments = run(regression.fit, (spec,), y.operand, exog)
            estimate = Operand(refitted, self.batch_shape)
        known = self._moments_operand if moments is None else Operand(moments, self.batch_shape)
        return with_labels(run(diagnostics.granger, (spec, *options), estimate, known), self._labels)

    @property
    def _moments_operand(self) -> Operand:
        return Operand(self._moments or self._over_sample(regression.regressor_moments), self.batch_shape)

    @property
    def _spec(self) -> Any:
        return dataclasses.replace(self.model.dynamics.spec, conditional=self.method == "ols")

    @property
    def _refit(self) -> Callable:
        if self.method != "ols":
            raise ValueError(
                'Bootstrap bands refit by least squares, so they need a VAR fitted with method="ols".'
            )
        return regression.solve

    def _standard_errors(self) -> VARParams:
        if self.method == "ols" and self._estimate.fixed is None:
            return run(regression.standard_errors, (self._spec,), self._operand, self._moments_operand)
        return super()._standard_errors()


class VECMFit(VectorFit[error_correction.VECMParams]):
    """A fitted VECM, or a batch of them. `params` and `stderr` are `VECMParams`."""

    @property
    def var_params(self) -> VARParams:
        """The same model as a VAR in levels. Seasonal dummies come first among its regressors."""
        labels = self._labels
        if labels is not None and self.model.seasons:
            labels = dataclasses.replace(labels, regressors=None)
        return with_labels(run(error_correction.as_var, (self._spec,), self._params_operand), labels)

    @property
    def _refit(self) -> Callable:
        return error_correction.solve

    def _standard_errors(self) -> error_correction.VECMParams:
        if self._estimate.fixed is not None:
            return super()._standard_errors()
        return self._over_sample(error_correction.standard_errors)

    def _relation_tables(self) -> list[Table]:
        return self._tables_along("relation", "Cointegrating relation {}", but="alpha")
