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
from jax.flatten_util import ravel_pytree

from jts._execution.execute import Operand, is_concrete, like, namespace, run
from jts._execution.keys import run_random
from jts._extras import require
from jts._frames import checks
from jts._frames.data import Data, labelled, read_next
from jts._frames.future import Future, read_future
from jts._frames.regressors import read_regressors
from jts._optimize.status import Status, is_converged
from jts._present.summary import Summary, summarize
from jts._record import Batch
from jts._tables import flatten_fields, series_frame
from jts.core import criteria, student
from jts.core.estimate import Estimate, Predictions
from jts.core.failures import describe_statuses, warn_of_failures
from jts.core.forecast import Forecast
from jts.models.roots import Roots

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Fit(Batch, abc.ABC):
    """A fitted model, or a batch of them. Its methods map over the batch."""

    model: Any = dataclasses.field(metadata={"static": True})
    _estimate: Estimate
    _y: Array
    _exog: Array
    _news: Predictions
    _updated: Array

    _forecast_type: ClassVar[type[Forecast]]
    _value_axes: ClassVar[tuple[str, ...]]
    _criteria: ClassVar[tuple[str, ...]]

    @classmethod
    def _of(cls, model: Any, estimate: Estimate, y: Data, exog: Operand, **fields: Any) -> Self:
        """Keeps private copies of the data, for what is computed on demand."""
        batch = estimate.status.shape

        def kept(operand: Operand) -> Any:
            array = like(estimate.log_likelihood, operand.tree)
            array = array.copy() if array is operand.tree and isinstance(array, np.ndarray) else array
            if operand.batch == batch:
                return array
            return namespace(array).broadcast_to(array, batch + array.shape[len(operand.batch) :])

        warn_of_failures(estimate.status, stacklevel=4)
        values = kept(y.operand)
        fit = cls(model, estimate, values, kept(exog), *no_news(values, len(batch)), **fields)
        return fit._labelled(y.labels_for(batch))

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return np.shape(self._estimate.status)

    @property
    def params(self) -> Any:
        """The estimates."""
        return _copy(self._estimate.params)._labelled(self._labels)

    @property
    def stderr(self) -> Any:
        """Standard errors, in the same record as `params`; zero for terms that were not estimated."""
        return _copy(self._stderr)._labelled(self._labels)

    @property
    def tvalues(self) -> Any:
        """The estimates over their standard errors."""
        return self._tvalues._labelled(self._labels)

    @property
    def pvalues(self) -> Any:
        """Two-sided p-values of the estimates, from Student's t with the variance unbiased."""
        return self._inference()["pvalue"]._labelled(self._labels)

    @property
    def log_likelihood(self) -> Array:
        """The Gaussian log-likelihood of all points seen so far."""
        return self._per_series(self._estimate.log_likelihood)

    @property
    def nobs(self) -> Array:
        """The number of observations that count in the likelihood."""
        return self._per_series(self._estimate.nobs)

    @property
    def n_params(self) -> Array:
        """The number of estimated parameters, variances included."""
        return self._per_series(self._estimate.n_params)

    @property
    def aic(self) -> Array:
        """Akaike's criterion, whose penalty for k parameters is 2 k."""
        return self._criterion(criteria.aic)

    @property
    def bic(self) -> Array:
        """Schwarz's criterion, whose penalty on n observations is k log n."""
        return self._criterion(criteria.bic)

    @property
    def hqic(self) -> Array:
        """Hannan and Quinn's criterion, whose penalty is 2 k log log n."""
        return self._criterion(criteria.hqic)

    @property
    def status(self) -> Any:
        """A `Status`, or an integer array of them."""
        status = self._estimate.status
        return Status(status) if isinstance(status, np.integer) else self._per_series(status)

    @property
    def converged(self) -> Array:
        """Whether the status is `OK` or `BOUNDARY`."""
        return self._per_series(is_converged(self._estimate.status))

    @property
    def steps(self) -> Array:
        """The optimiser's steps from the start that led to the estimates."""
        return self._per_series(self._estimate.steps)

    @property
    def gradient_norm(self) -> Array:
        """The largest slope of the log-likelihood along the optimiser's coordinates."""
        return self._per_series(self._estimate.gradient_norm)

    @property
    def dropped(self) -> Array:
        """For each regressor, whether it was left out as redundant. Its coefficient is then zero."""
        dropped = self.model._filtering.dropped(self._spec, self._estimate)
        return labelled(_copy(dropped), ("regressor",), self._labels)

    @property
    def roots(self) -> Roots:
        """The roots of the AR and MA polynomials."""
        return run(self.model._theory.roots, (self._spec,), self._params_operand)._labelled(self._labels)

    @property
    def fitted(self) -> Array:
        """One-step predictions on the data's scale; after `update`, of the new points only."""
        return self._over_time(self._predictions.fitted)

    @property
    def residuals(self) -> Array:
        """The data less `fitted`."""
        return self._over_time(self._predictions.residuals)

    @property
    def standardized_residuals(self) -> Array:
        """Residuals that are independent and standard normal if the model is right."""
        return self._over_time(self._predictions.standardized)

    def forecast(self, steps: int, exog: Any = None, *, parameter_uncertainty: bool = True) -> Any:
        """Forecasts the `steps` points after the last one, given their regressors, if any.

        The spread allows for the error in the estimates. Without `parameter_uncertainty` it takes them as
        true, as R and statsmodels do. The mean is the same either way.
        """
        future, static = self._future(steps, exog), (self._spec, bool(parameter_uncertainty))
        results = run(self.model._filtering.forecast, static, self._operand, future.regressors)
        *moments, df = (future.without_holidays(x, len(self.batch_shape)) for x in results)
        return self._forecast_type(*moments, df=df)._labelled(future.labels or future.names)

    def simulate(
        self,
        key: Array,
        steps: int,
        exog: Any = None,
        *,
        paths: int | None = None,
        parameter_uncertainty: bool = True,
    ) -> Array:
        """Draws the `steps` points after the last one, as `forecast` describes them.

        `paths` adds an axis before time.
        """
        future = self._future(steps, exog)
        shape = () if paths is None else (checks.whole_number(paths, "paths", 1),)
        static = self._spec, bool(parameter_uncertainty), shape
        draws = run_random(
            self.model._filtering.simulate_future, static, key, self._operand, future.regressors
        )
        draws, labels = future.without_holidays(draws, len(self.batch_shape) + len(shape)), future.labels
        if labels is None or isinstance(draws, jax.core.Tracer):
            return draws
        if paths is None:
            return labels.attach(draws, self._value_axes)
        draws = np.moveaxis(draws, len(self.batch_shape), -1)
        return labels.long().attach(draws, (*self._value_axes, "path"))

    def update(self, y: Any, exog: Any = None, *, time_axis: int | None = None) -> Self:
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
        estimate, news = run(
            self.model._filtering.update, (self._spec,), *operands, timed_results=(False, True)
        )
        if is_concrete(estimate) and bool((estimate.status != self._estimate.status).any()):
            warn_of_failures(estimate.status, stacklevel=3)
        flags = namespace(estimate.status).ones_like(estimate.status, bool)[()]
        fit = dataclasses.replace(self, _estimate=estimate, _news=news, _updated=flags)._labelled(
            data.labels or data.names
        )
        fit.__dict__["_cache"] = {"predictions": news}
        return fit

    def summary(self) -> Summary:
        """Estimates, criteria and residual tests, for a terminal or a notebook."""
        return summarize(self)

    def to_frame(self) -> "pd.DataFrame":
        """For one series, a row per parameter with its test; for a batch, a row per series."""
        if self.batch_shape:
            names = "log_likelihood", "aic", "bic", "nobs"
            statistics = {name: np.asarray(getattr(self, name)) for name in names}
            columns = self._chosen() | self._named(self._estimate.params) | statistics
            return series_frame(columns | {"status": self._status_names()}, self.batch_shape, self._labels)
        columns = {name: self._named(record) for name, record in self._inference().items()}
        return require("pandas", "pandas").DataFrame(columns, dtype=float)

    def __repr__(self) -> str:
        name, status = type(self).__name__, getattr(self._estimate, "status", None)
        if not hasattr(status, "shape") or not hasattr(self._y, "shape"):
            return f"{name}({self.model})"
        length = self._y.shape[len(self.batch_shape)]
        text = f"{name}({self.model}, {self._describe_batch()} of length {length:,}"
        return f"{text}, {describe_statuses(status)})" if is_concrete(status) else f"{text})"

    @property
    def _spec(self) -> Any:
        return self.model._spec

    @property
    def _operand(self) -> Operand:
        return Operand(self._estimate, self.batch_shape)

    @property
    def _params_operand(self) -> Operand:
        return Operand(self._estimate.params, self.batch_shape)

    @property
    def _sample(self) -> tuple[Data, Operand]:
        return Data(self._y, self.batch_shape), Operand(self._exog, self.batch_shape, timed=True)

    @property
    def _predictions(self) -> Predictions:
        def compute() -> Predictions:
            is_known, depth = is_concrete(self._updated), len(self.batch_shape)
            if self._news.fitted.shape[depth] != 1 or (is_known and bool(self._updated.any())):
                return self._news
            own = self._over_sample(self.model._filtering.predict_sample, timed_results=True)
            if is_known:
                return own
            return run(
                _unless_updated, (), *(Operand(x, self.batch_shape) for x in (self._updated, self._news, own))
            )

        return self._remembered("predictions", compute)

    @property
    def _standardized(self) -> Operand:
        return Operand(self._predictions.standardized, self.batch_shape, timed=True)

    @property
    def _stderr(self) -> Any:
        return self._remembered("stderr", self._standard_errors)

    @property
    def _tvalues(self) -> Any:
        with np.errstate(all="ignore"):
            return jax.tree.map(lambda value, error: value / error, self._estimate.params, self._stderr)

    def _inference(self) -> dict[str, Any]:
        """The columns of a table of coefficients, as records without labels."""
        tvalues = self._tvalues
        static = self.model._filtering.degrees_of_freedom, self._spec
        pvalues = run(_pvalues, static, Operand(tvalues, self.batch_shape), self._operand)
        return {"estimate": self._estimate.params, "stderr": self._stderr, "t": tvalues, "pvalue": pvalues}

    @abc.abstractmethod
    def _standard_errors(self) -> Any: ...

    @abc.abstractmethod
    def _criterion_of(self, penalty: Callable, likelihood: Array, k: Array, n: Array) -> Array: ...

    def _criterion(self, penalty: Callable) -> Array:
        likelihood = self._estimate.log_likelihood
        k, n = (x.astype(likelihood.dtype) for x in (self._estimate.n_params, self._estimate.nobs))
        with np.errstate(all="ignore"):
            values = self._criterion_of(partial(penalty, namespace(likelihood)), likelihood, k, n)
        return self._per_series(values)

    def _over_sample(self, function: Callable, *static: Any, **options: Any) -> Any:
        """Runs `function(spec, *static, estimate, y, exog)` on the data that was fitted."""
        y, exog = self._sample
        return run(function, (self._spec, *static), self._operand, y.operand, exog, **options)

    def _remembered(self, name: str, compute: Callable[[], Any]) -> Any:
        """Caches concrete results only: a tracer must not outlive its transformation."""
        cache = self.__dict__.setdefault("_cache", {})
        value = cache[name] if name in cache else compute()
        if is_concrete(value):
            cache[name] = value
        return value

    def _named(self, record: Any) -> dict[str, np.ndarray]:
        """The entries of a parameter record that the model has, by name."""
        entries = flatten_fields(record, self._labels)
        return {k: v[()] for k, v in entries.items() if k.partition(".")[0] not in self.model._absent}

    def _chosen(self) -> dict[str, Any]:
        """What model selection decided for each series."""
        return {}

    def _status_names(self) -> np.ndarray:
        return np.array([status.name for status in Status])[np.asarray(self._estimate.status)]

    def _title(self) -> str:
        return str(self.model)

    def _per_series(self, values: Array) -> Any:
        return labelled(_copy(values), (), self._labels)

    def _over_time(self, values: Array) -> Any:
        return labelled(_copy(values), self._value_axes, self._labels)

    def _future(self, steps: int, exog: Any) -> Future:
        steps = checks.whole_number(steps, "steps", 1)
        return read_future(exog, steps, self.batch_shape, self._labels, self._exog.shape[-1])


def _pvalues(degrees_of_freedom: Callable, spec: Any, tvalues: Any, estimate: Estimate) -> Any:
    inverse_df, inflation = degrees_of_freedom(spec, estimate)
    flat, unflatten = ravel_pytree(tvalues)
    return unflatten(student.two_sided(flat * inflation**-0.5, inverse_df))


def _unless_updated(updated: Array, news: Predictions, own: Predictions) -> Predictions:
    """A traced fit does not show whether it has taken in a point, so that point gets the sample's shape."""

    def choose(new: Array, old: Array) -> Array:
        return jnp.where(updated, jnp.full_like(old, jnp.nan).at[-1:].set(new), old)

    return jax.tree.map(choose, news, own)


def no_news(y: Any, depth: int) -> tuple[Predictions, Array]:
    """`_news` and `_updated` of a fresh fit to `y`, which has `depth` batch axes.

    They have the shapes that an update by one point gives, so that a fit can be the carry of a `scan`.
    """
    xp, batch = namespace(y), (slice(None),) * depth
    point = y[(*batch, slice(1))]
    flags = xp.zeros_like(y[(*batch, *(0,) * (y.ndim - depth))], bool)
    return Predictions(*(xp.zeros_like(point) for _ in Predictions._fields)), flags[()]


def _copy(tree: Any) -> Any:
    """Host arrays that the user may edit without changing the fit."""
    return jax.tree.map(lambda x: x.copy() if isinstance(x, np.ndarray) else x, tree)
