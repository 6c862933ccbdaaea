"""Moves the work that is the same at every step out of a loop, which XLA seldom does."""

from collections.abc import Callable
from typing import Any

import jax
from jax.extend import core

from jts._backend.loops import Step


def hoisted(step: Step, carry: Any, xs: Any) -> Step:
    """The same step of a scan over `xs`, with all that depends on neither of its arguments done now.

    A model's step may thus take the logarithm of a parameter, say, at no cost for each point.
    """
    first = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), xs)
    traced, results = jax.make_jaxpr(step, return_shape=True)(carry, first)
    jaxpr = traced.jaxpr
    varying, once, repeated = set(jaxpr.invars), [], []
    for equation in jaxpr.eqns:
        if equation.effects or varying.intersection(_variables(equation.invars)):
            varying.update(equation.outvars)
            repeated.append(equation)
        else:
            once.append(equation)
    read = _variables([*(x for equation in repeated for x in equation.invars), *jaxpr.outvars])
    shared = [x for x in dict.fromkeys(read) if x not in varying]

    def part(inputs: list, equations: list, outputs: list) -> Callable:
        piece = core.Jaxpr(
            [], inputs, outputs, equations, jaxpr.effects, jaxpr.debug_info.with_unknown_names()
        )
        return lambda *args: jax.core.eval_jaxpr(piece, [], *args)

    values = part(jaxpr.constvars, once, shared)(*traced.consts)
    rest = part([*shared, *jaxpr.invars], repeated, jaxpr.outvars)
    tree = jax.tree.structure(results)
    return lambda carry, x: jax.tree.unflatten(tree, rest(*values, *jax.tree.leaves((carry, x))))


def _variables(atoms: list) -> list:
    return [x for x in atoms if isinstance(x, core.Var)]
