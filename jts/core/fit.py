"""What the fits of all models have in common."""

import abc
import dataclasses
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jts._execution.execute import Operand, is_concrete, like, namespace, run
from jts._execution.keys import run_random
from jts._extras import require
from jts._frames import checks
from jts._frames.data import Data, labelled, read_next
from jts._frames.future import Future, read_future
from jts._frames.regressors import read_regressors
from jts._optimize.status import Status, is_converged
from jts._present.summary import Summary, Table, coefficient_table, count_table, spread_table, summarize
from jts._record import Batch, Parameters, describe_batch, with_labels
from jts._stats.distributions import TestResult
from jts._tables import axis_names, flatten_fields, is_dated, matrix_frame, names_of_entries, series_frame
from jts._types import Tree, UserData, Values
from jts.core import criteria, engine
from jts.core.dynamics import Dynamics
from jts.core.estimate import Estimate, Predictions
from jts.core.failures import count_statuses, describe_statuses, warn_of_failures
from jts.core.forecast import Forecast

if TYPE_CHECKING:
    import pandas as pd


_MOST_IN_A_COVARIANCE = 2000  # Each parameter costs a pass over the data, and a row of a dense matrix.
_ERRORS = "fitted", "residuals", "standardized"  # These `Predictions` are computed together.


class Fit[P: Parameters, F: Forecast](Batch, abc.ABC):
    """A fitted model, or a batch of them. Its methods map over the batch."""

    model: Any = dataclasses.field(metadata={"static": True})
    _estimate: Estimate[P]
    _y: Array
    _exog: Array
    _last_update: Predictions
    _is_updated: Array

    _value_axes: ClassVar[tuple[str, ...]]
    _criteria: ClassVar[dict[str, str]]  # For each heading of the summary, the attribute.

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return np.shape(self._estimate.status)

    @property
    def params(self) -> P:
        """The estimates."""
        return with_labels(_copy(self._estimate.params), self._labels)

    @property
    def stderr(self) -> P:
        """Standard errors, in the same record as `params`; zero for terms that were not estimated."""
        return with_labels(_copy(self._stderr), self._labels)

    @property
    def params_cov(self) -> Values:
        """The covariance of the estimates, with a row and a column for each of `param_names`."""
        names = names_of_entries(self._estimate.params, self._labels)
        if len(names) > _MOST_IN_A_COVARIANCE:
            raise ValueError(
                f"`params_cov` is limited to {_MOST_IN_A_COVARIANCE:,} parameters, and this model has "
                f"{len(names):,}. `stderr` has no limit."
            )
        y, exog = self._sample
        operands = Operand(self._stderr, self.batch_shape), self._operand, y.operand, exog
        cov = run(engine.covariance, (self._dynamics.specialized(y, exog),), *operands, slow=True)
        kept = np.flatnonzero([self._is_present(name) for name in names])
        cov = cov[..., kept[:, None], kept]
        has_labels = is_dated(self._labels) and is_concrete(cov)
        return matrix_frame(cov, self.param_names, self._labels) if has_labels else cov

    @property
    def param_names(self) -> list[str]:
        """A name such as "ar.L1" for each entry of `params` that the model has."""
        return list(filter(self._is_present, names_of_entries(self._estimate.params, self._labels)))

    @property
    def tvalues(self) -> P:
        """The estimates over their standard errors."""
        return with_labels(self._tvalues, self._labels)

    @property
    def pvalues(self) -> P:
        """Two-sided p-values of the estimates, from Student's t with the variance unbiased."""
        return with_labels(self._inference()["pvalue"], self._labels)

    @property
    def log_likelihood(self) -> Values:
        """The log-likelihood of all points seen so far."""
        return self._per_series(self._estimate.log_likelihood)

    @property
    def nobs(self) -> Values:
        """The number of observations that count in the likelihood."""
        return self._per_series(self._estimate.nobs)

    @property
    def n_params(self) -> Values:
        """The number of estimated parameters, variances included."""
        return self._per_series(self._estimate.n_params)

    @property
    def aic(self) -> Values:
        """Akaike's criterion, whose penalty for k parameters is 2 k."""
        return self._criterion(criteria.aic)

    @property
    def bic(self) -> Values:
        """Schwarz's criterion, whose penalty on n observations is k log n."""
        return self._criterion(criteria.bic)

    @property
    def hqic(self) -> Values:
        """Hannan and Quinn's criterion, whose penalty is 2 k log log n."""
        return self._criterion(criteria.hqic)

    @property
    def status(self) -> Values:
        """A `Status`, or an integer array of them."""
        status = self._estimate.status
        return Status(status) if isinstance(status, np.integer) else self._per_series(status)

    @property
    def converged(self) -> Values:
        """Whether the status is `OK` or `BOUNDARY`."""
        return self._per_series(is_converged(self._estimate.status))

    @property
    def steps(self) -> Values:
        """The optimiser's steps from the start that led to the estimates."""
        return self._per_series(self._estimate.steps)

    @property
    def gradient_norm(self) -> Values:
        """The largest slope of the log-likelihood along the optimiser's coordinates."""
        return self._per_series(self._estimate.gradient_norm)

    @property
    def dropped(self) -> Values:
        """For each regressor, whether it was left out as redundant. Its coefficient is then zero."""
        dropped = self._dynamics.dropped(self._estimate)
        return labelled(_copy(dropped), ("regressor",), self._labels)

    @property
    def fitted(self) -> Values:
        """One-step predictions on the data's scale; after `update`, of the new points only."""
        return self._over_time("fitted")

    @property
    def residuals(self) -> Values:
        """The data less `fitted`."""
        return self._over_time("residuals")

    @property
    def standardized_residuals(self) -> Values:
        """Residuals that are uncorrelated and of unit variance if the model is right."""
        return self._over_time("standardized")

    @property
    def pointwise_log_likelihood(self) -> Values:
        """The log density of each point given the earlier ones; NaN where a point does not count."""
        return labelled(_copy(self._predicted("log_density")), ("time",), self._labels)

    def forecast(self, steps: int, exog: UserData = None, *, parameter_uncertainty: bool = True) -> F:
        """Forecasts the `steps` points after the last one, given their regressors, if any.

        The spread allows for the error in the estimates. Without `parameter_uncertainty` it takes them as
        true, as R and statsmodels do. The mean is the same either way.
        """
        future, static = self._future(steps, exog), (self._dynamics, bool(parameter_uncertainty))
        forecast = run(engine.forecast, static, self._operand, future.regressors)
        return with_labels(
            future.without_holidays(forecast, len(self.batch_shape)), future.labels or future.names
        )

    def simulate(
        self,
        key: Array,
        steps: int,
        exog: UserData = None,
        *,
        paths: int | None = None,
        parameter_uncertainty: bool = True,
    ) -> Values:
        """Draws the `steps` points after the last one, as `forecast` describes them.

        `paths` adds an axis before time.
        """
        future = self._future(steps, exog)
        shape = () if paths is None else (checks.whole_number(paths, "paths", 1),)
        static = self._dynamics, bool(parameter_uncertainty), shape
        draws = run_random(engine.simulate_future, static, key, self._operand, future.regressors)
        return future.labelled_paths(draws, len(self.batch_shape), self._value_axes)

    def update(self, y: UserData, exog: UserData = None, *, time_axis: int | None = None) -> Self:
        """Takes in the next points without refitting, at a cost independent of the history.

        `y` has the fit's batch axes first, unless `time_axis` says otherwise, and needs no time axis
        for a single new point. pandas data is placed by its dates.
        """
        core = self._y.shape[len(self.batch_shape) + 1 :]
        data = read_next(y, self.batch_shape, core, self._labels, time_axis)
        regressors, data = read_regressors(exog, data, expected=self._exog.shape[-1])
        new = [
            x._replace(tree=like(self._estimate.log_likelihood, x.tree)) for x in (data.operand, regressors)
        ]
        operands = self._operand, *new, data.length_operand
        estimate, predictions = run(engine.update, (self._dynamics,), *operands, timed_results=(False, True))
        if is_concrete(estimate) and bool((estimate.status != self._estimate.status).any()):
            warn_of_failures(estimate.status, stacklevel=3)
        flags = namespace(estimate.status).ones_like(estimate.status, bool)[()]
        fit = dataclasses.replace(self, _estimate=estimate, _last_update=predictions, _is_updated=flags)
        fit = with_labels(fit, data.labels or data.names)
        vars(fit)["_cache"] = predictions._asdict()
        return fit

    def summary(self) -> Summary:
        """Estimates, criteria and residual tests, for a terminal or a notebook."""
        if self.batch_shape:
            return summarize(f"{self._title()}: {describe_batch(self.batch_shape)}", self._batch_tables())
        name = "" if self._labels is None or self._labels.name is None else f" for {self._labels.name[0]}"
        statistics = {"log-likelihood": "log_likelihood", **self._criteria}
        overview = [
            self._status_names(),
            int(self.nobs),
            *(float(getattr(self, x)) for x in statistics.values()),
        ]
        tests = [
            [label, float(x.statistic), int(x.df), float(x.pvalue)] for label, x in self._tests().items()
        ]
        tables = [
            Table("", ["status", "observations", *statistics], [overview]),
            *self._coefficient_tables(),
            self._dropped_table(),
            Table("Residual tests", ["", "statistic", "df", "p"], tests),
        ]
        return summarize(self._title() + name, tables)

    def to_frame(self) -> "pd.DataFrame":
        """For one series, a row per parameter with its test; for a batch, a row per series."""
        if self.batch_shape:
            names = "log_likelihood", "aic", "bic", "nobs"
            statistics = {name: np.asarray(getattr(self, name)) for name in names}
            columns = self._chosen() | self._named(self._estimate.params) | statistics
            return series_frame(columns | {"status": self._status_names()}, self.batch_shape, self._labels)
        table = {name: self._named(record) for name, record in self._inference().items()}
        return require("pandas", "pandas").DataFrame(table, dtype=float)

    def __repr__(self) -> str:
        name, status = type(self).__name__, getattr(self._estimate, "status", None)
        if not hasattr(status, "shape") or not hasattr(self._y, "shape"):
            return f"{name}({self.model})"
        length = self._y.shape[len(self.batch_shape)]
        text = f"{name}({self.model}, {describe_batch(self.batch_shape)} of length {length:,}"
        return f"{text}, {describe_statuses(self._estimate.status)})" if is_concrete(status) else f"{text})"

    @property
    def _dynamics(self) -> Dynamics[P]:
        return self.model.dynamics

    @property
    def _operand(self) -> Operand:
        return Operand(self._estimate, self.batch_shape)

    @property
    def _params_operand(self) -> Operand:
        return Operand(self._estimate.params, self.batch_shape)

    @property
    def _sample(self) -> tuple[Data, Operand]:
        return Data(self._y, self.batch_shape), Operand(self._exog, self.batch_shape, timed=True)

    def _predicted(self, field: str) -> Array:
        """A field of the `Predictions`: those of the last update, or else of the sample."""
        cache, updated = vars(self).setdefault("_cache", {}), self._is_updated
        if field in cache:
            return cache[field]
        # A fresh fit holds one blank point, so any other length shows an update even in a traced fit.
        if self._last_update.fitted.shape[len(self.batch_shape)] != 1 or (
            is_concrete(updated) and updated.any()
        ):
            return getattr(self._last_update, field)
        fields, (y, exog) = _ERRORS if field in _ERRORS else (field,), self._sample
        static, operands = (self._dynamics, fields), (self._operand, y.operand, exog)
        found = run(engine.predict_sample, static, *operands, timed_results=True)
        if not is_concrete(updated):
            choices = updated, getattr(self._last_update, field), found[field]
            return run(_unless_updated, (), *(Operand(x, self.batch_shape) for x in choices))
        if is_concrete(found):  # A tracer must not outlive its transformation.
            cache.update(found)
        return found[field]

    @property
    def _standardized(self) -> Operand:
        return Operand(self._predicted("standardized"), self.batch_shape, timed=True)

    @property
    def _stderr(self) -> P:
        cache = vars(self).setdefault("_cache", {})
        errors = cache["stderr"] if "stderr" in cache else self._standard_errors()
        if is_concrete(errors):
            cache["stderr"] = errors
        return errors

    @property
    def _tvalues(self) -> P:
        with np.errstate(all="ignore"):
            return jax.tree.map(lambda value, error: value / error, self._estimate.params, self._stderr)

    def _inference(self) -> dict[str, P]:
        """The columns of a table of coefficients, as records without labels."""
        tvalues = self._tvalues
        pvalues = run(engine.pvalues, (self._dynamics,), Operand(tvalues, self.batch_shape), self._operand)
        return {"estimate": self._estimate.params, "stderr": self._stderr, "t": tvalues, "pvalue": pvalues}

    def _standard_errors(self) -> P:
        y, exog = self._sample
        static = (self._dynamics.specialized(y, exog),)
        return run(engine.standard_errors, static, self._operand, y.operand, exog, slow=True)

    @abc.abstractmethod
    def _tests(self) -> dict[str, TestResult]:
        """Those of the residuals that the summary shows."""

    @abc.abstractmethod
    def _criterion_of(self, penalty: Callable, likelihood: Array, k: Array, n: Array) -> Array: ...

    def _criterion(self, penalty: Callable) -> Values:
        likelihood = self._estimate.log_likelihood
        k, n = (x.astype(likelihood.dtype) for x in (self._estimate.n_params, self._estimate.nobs))
        with np.errstate(all="ignore"):
            values = self._criterion_of(partial(penalty, namespace(likelihood)), likelihood, k, n)
        return self._per_series(values)

    def _is_present(self, entry: str) -> bool:
        return entry.partition(".")[0] not in self._dynamics.absent_terms

    def _named(self, record: P) -> dict[str, np.ndarray]:
        """The entries of a parameter record that the model has, by name."""
        return {k: v[()] for k, v in flatten_fields(record, self._labels).items() if self._is_present(k)}

    def _coefficient_tables(self) -> list[Table]:
        """An entry that is zero, and neither estimated nor fixed, is no part of this series' model."""
        columns = [self._named(record) for record in self._inference().values()]
        entries = {name: [float(column[name]) for column in columns] for name in columns[0]}
        fixed = {} if self._estimate.fixed is None else self._named(self._estimate.fixed)
        return [coefficient_table("", {k: row for k, row in entries.items() if any(row[:2]) or fixed.get(k)})]

    def _dropped_table(self) -> Table:
        dropped = np.asarray(self.dropped)
        counts = dropped.sum(tuple(range(dropped.ndim - 1)))
        names = axis_names("regressor", len(counts), self._labels)
        return count_table("Dropped as redundant", "regressor", dict(zip(names, counts)))

    def _batch_tables(self) -> list[Table]:
        counts = sorted(count_statuses(self._estimate.status).items(), key=lambda item: -item[1])
        names = {name: x for name, x in self._chosen().items() if x.dtype.kind == "U"}
        numbers = {name: x for name, x in self._chosen().items() if name not in names}
        statistics = {"log-likelihood": self.log_likelihood, "AIC": self.aic, "observations": self.nobs}
        return [
            count_table("", "status", {status.name: count for status, count in counts}),
            self._dropped_table(),
            *(
                count_table("", name, dict(zip(*np.unique(x, return_counts=True))))
                for name, x in names.items()
            ),
            spread_table(numbers | self._named(self._estimate.params), statistics),
        ]

    def _chosen(self) -> dict[str, np.ndarray]:
        """What model selection decided for each series."""
        return {}

    def _status_names(self) -> np.ndarray:
        return np.array([status.name for status in Status])[np.asarray(self._estimate.status)]

    def _title(self) -> str:
        return str(self.model)

    def _per_series(self, values: Array) -> Values:
        return labelled(_copy(values), (), self._labels)

    def _over_time(self, field: str) -> Values:
        return labelled(_copy(self._predicted(field)), self._value_axes, self._labels)

    def _future(self, steps: int, exog: UserData) -> Future:
        steps = checks.whole_number(steps, "steps", 1)
        return read_future(exog, steps, self.batch_shape, self._labels, self._exog.shape[-1])


def make_fit[FitType: Fit](
    cls: type[FitType], model: object, estimate: Estimate, y: Data, exog: Operand, *fields: Tree
) -> FitType:
    """Called by a model's public method. It keeps copies of the data, for what is computed on demand."""
    batch = estimate.status.shape

    def kept(operand: Operand) -> Any:
        array = like(estimate.log_likelihood, operand.tree)
        array = array.copy() if array is operand.tree and isinstance(array, np.ndarray) else array
        if operand.batch == batch:
            return array
        return namespace(array).broadcast_to(array, batch + array.shape[len(operand.batch) :])

    warn_of_failures(estimate.status, stacklevel=4)
    values = kept(y.operand)
    fit = cls(model, estimate, values, kept(exog), *no_update(values, len(batch)), *fields)
    return with_labels(fit, y.labels_for(batch))


def no_update(y: Array, depth: int) -> tuple[Predictions, Array]:
    """The last two fields of a fresh fit to `y`, which has `depth` batch axes.

    They have the shapes that an update by one point gives, so that a fit can be the carry of a `scan`.
    """
    xp, batch = namespace(y), (slice(None),) * depth
    point = y[(*batch, slice(1))]
    density = point[(..., *(0,) * (y.ndim - depth - 1))]
    blank = Predictions(*(xp.zeros_like(x) for x in (point, point, point, density)))
    return blank, xp.zeros_like(density[..., 0], bool)[()]


def _unless_updated(updated: Array, new: Array, old: Array) -> Array:
    """A traced fit does not show whether it has taken in a point, so that point gets the sample's shape."""
    return jnp.where(updated, jnp.full_like(old, jnp.nan).at[-1:].set(new), old)


def _copy(tree: Tree) -> Tree:
    """Host arrays that the user may edit without changing the fit."""
    return jax.tree.map(lambda x: x.copy() if isinstance(x, np.ndarray) else x, tree)
