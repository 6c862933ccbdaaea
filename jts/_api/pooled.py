"""Drives a pooled fit, whose every evaluation is a sum over the panel.

The sums go through the boundary, so they use every core, or every device of a sharded panel.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax

from jts._api.arguments import like
from jts._boundary.data import Data, may_have_gaps
from jts._boundary.execute import Operand, is_concrete, run
from jts._math.arima import pooled
from jts._math.arima.spec import Spec
from jts._math.estimate import Estimate
from jts._optimize import minimize
from jts._optimize.implicit import follow_minimum


def fit_pooled(spec: Spec, settings: minimize.Settings, y: Data, exog: Operand) -> Estimate:
    if not spec.n_arma:
        raise ValueError("The model has no lag coefficients to pool; use `fit`.")
    gaps, panel = may_have_gaps(y, exog), (y.values, like(y.values, exog.tree))

    def total(function: Callable, angles: Any, panel: tuple) -> Any:
        operands = y.operand._replace(tree=panel[0]), exog._replace(tree=panel[1])
        shares = run(function, (spec, gaps), Operand(angles), *operands)
        return jax.tree.map(lambda x: x.sum(tuple(range(len(y.batch)))), shares)

    def step(search: minimize.Search, panel: tuple) -> minimize.Search:
        evaluation = total(pooled.evaluate, search.x, panel)
        return run(pooled.step, (settings,), Operand(search), Operand(evaluation))

    gradient, hessian = partial(total, pooled.gradient), partial(total, pooled.hessian)
    search = run(minimize.begin, (settings,), Operand(like(y.values, np.zeros(spec.n_arma))))
    if is_concrete(panel):
        while not search.done:
            search = step(search, panel)
        minimum = search.best
    else:
        frozen = lax.stop_gradient(panel)
        minimum = lax.while_loop(lambda s: ~s.done, lambda s: step(s, frozen), search).best
        minimum = minimum._replace(x=follow_minimum(gradient, hessian, minimum.x, panel))
    shared = Operand(minimum), Operand(hessian(minimum.x, panel))
    return run(pooled.conclude, (spec, settings, gaps), *shared, y.operand, exog)
