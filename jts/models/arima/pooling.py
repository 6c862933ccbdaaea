"""A pooled fit, whose every evaluation is a sum over the panel.

The sums go through `run`, so they use every core, or every device of a sharded panel.
"""

from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from jax import lax

from jts._execution.execute import Operand, is_concrete, like, namespace, run
from jts._frames.data import Data, may_have_gaps
from jts._optimize import minimize
from jts._optimize.driver import drive_shared
from jts._optimize.implicit import follow_minimum
from jts._types import AnyArray, Tree
from jts.core.estimate import Estimate
from jts.models.arima import pooled
from jts.models.arima.spec import Spec


def fit_pooled(spec: Spec, settings: minimize.Settings, y: Data, exog: Operand) -> Estimate:
    if not spec.n_arma:
        raise ValueError("The model has no lag coefficients to pool; use `fit`.")
    gaps, panel = may_have_gaps(y, exog), (y.values, like(y.values, exog.tree))

    def total(function: Callable, angles: AnyArray, panel: tuple) -> Tree:
        operands = y.operand._replace(tree=panel[0]), exog._replace(tree=panel[1])
        shares = run(function, (spec, gaps), Operand(angles), *operands)
        return jax.tree.map(lambda x: x.sum(tuple(range(len(y.batch)))), shares)

    def execute(function: Callable, settings: minimize.Settings, *trees: Tree) -> Tree:
        return run(function, (settings,), *map(Operand, trees))

    gradient, hessian = partial(total, pooled.gradient), partial(total, pooled.hessian)
    traced, start = not is_concrete(panel), like(y.values, np.zeros(spec.n_arma))
    evaluate = partial(total, pooled.evaluate, panel=lax.stop_gradient(panel) if traced else panel)
    minimum = drive_shared(settings, evaluate, start, execute, traced)
    if traced:
        minimum = minimum._replace(x=follow_minimum(gradient, hessian, minimum.x, panel))
    nobs = namespace(y.values).isfinite(y.values).sum(dtype=np.int32)
    shared = Operand(minimum), Operand(hessian(minimum.x, panel)), Operand(nobs)
    return run(pooled.conclude, (spec, settings, gaps), *shared, y.operand, exog)
