"""Maximum likelihood for one series of any model.

The search runs in coordinates x that the model chooses, and nothing differentiates it. The derivatives of its
result come from the implicit function theorem.
"""

import abc
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from jax import Array, lax

from jts._backend.per_series import per_series
from jts._kernels.derivatives import gate_gradient
from jts._kernels.objective import Objective
from jts._optimize.implicit import follow_minimum
from jts._optimize.minimize import Minimum, Settings
from jts._optimize.restarts import Problem, best_minimum
from jts._record import Parameters
from jts._types import Regressors, SeriesOrSystem, Tree
from jts.core.entries import Fixed, fixed_entries
from jts.core.estimate import Estimate, apply_status


class Given(NamedTuple):
    """All that an estimate is a differentiable function of."""

    y: Array
    exog: Array
    fixed: Fixed


class Solution(NamedTuple):
    """The end of a search.

    Attributes:
        x: The best point.
        coordinates: Whatever the model needs to turn x into parameters.
        free: Marks the entries of x that were estimated.
        status: How the search ended, or why there was none.
        differentiable: Whether x moves smoothly with the data.
        steps: Those of the run that led to x.
        gradient_norm: The largest slope at x.
        evaluations: The count of each kind, from which the benchmarks estimate the time on a GPU.
    """

    x: Array
    coordinates: Tree
    free: Array
    status: Array
    differentiable: Array
    steps: Array
    gradient_norm: Array
    evaluations: Array | None = None


class Plan(NamedTuple):
    """A search that is ready to run. `judge` reads its result; `best_minimum` explains the other fields."""

    problem: Problem
    data: Tree
    nobs: Array
    starts: Array
    wanted: Array
    judge: Callable[[Minimum], Solution]
    n_runs: Array | None = None


class Likelihood[P: Parameters](abc.ABC):
    """How to maximise a model's likelihood: a hashable object whose methods are functions of one series."""

    @abc.abstractmethod
    def search(self, settings: Settings, given: Given, start: Tree) -> Solution:
        """Searches from the user's `start` or, if that is None, from the model's own."""

    @abc.abstractmethod
    def objective(self) -> Objective:
        """Minus the log-likelihood, as a function of x and of the pair (coordinates, given)."""

    @abc.abstractmethod
    def estimate_at(self, solution: Solution, given: Given) -> Estimate[P]:
        """Filters the series at `solution.x`, for its parameters, likelihood and last state."""


class RestartedLikelihood[P: Parameters](Likelihood[P]):
    """One whose search keeps the best maximum from several starts."""

    @abc.abstractmethod
    def plan(self, settings: Settings, given: Given, start: Tree) -> Plan: ...

    def search(self, settings: Settings, given: Given, start: Tree) -> Solution:
        plan = self.plan(settings, given, start)
        starts = plan.starts[: None if settings.restarts else 1]
        minimum, evaluations = best_minimum(
            settings, plan.problem, plan.data, plan.nobs, starts, wanted=plan.wanted, n_runs=plan.n_runs
        )
        return plan.judge(minimum)._replace(evaluations=evaluations)


@per_series
def search(likelihood: Likelihood, settings: Settings, given: Given, start: Tree) -> Solution:
    return likelihood.search(settings, given, start)


def following_the_data[P: Parameters](
    likelihood: Likelihood[P], solution: Solution, given: Given
) -> Solution:
    """The solution, with x as a differentiable function of the data that was searched."""
    objective, data = (
        likelihood.objective(),
        (solution.coordinates, gate_gradient(solution.differentiable, given)),
    )
    follow = partial(follow_minimum, objective.gradient, objective.hessian)
    return solution._replace(x=follow(solution.x, data, solution.free))


@per_series
def estimate_at[P: Parameters](likelihood: Likelihood[P], solution: Solution, given: Given) -> Estimate[P]:
    estimate = likelihood.estimate_at(solution, gate_gradient(solution.differentiable, given))
    estimate = estimate._replace(
        status=solution.status,
        steps=solution.steps,
        gradient_norm=solution.gradient_norm,
        fixed=fixed_entries(estimate.params, given.fixed) if given.fixed else None,
    )
    return apply_status(estimate, solution.differentiable)


def fit[P: Parameters](
    likelihood: Likelihood[P],
    settings: Settings,
    y: SeriesOrSystem,
    exog: Regressors,
    fixed: Fixed,
    start: Tree,
) -> Estimate[P]:
    given = Given(y, exog, fixed)
    solution = search(likelihood, settings, *lax.stop_gradient((given, start)))
    return estimate_at(likelihood, following_the_data(likelihood, solution, given), given)
