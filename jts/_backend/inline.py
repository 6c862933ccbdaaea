"""Which programs XLA's CPU backend can emit as a single function."""

from jax.extend import core

from jts._backend.rewriting import array_type

# XLA hands matrix products, factorisations and large reductions to libraries, which a single
# function cannot call. Only the operations named here are known to be safe.
_INLINE_NAMES = """
abs add add_any and argmax argmin asin asinh atanh broadcast_in_dim ceil checkpoint clamp closed_call
concatenate cond convert_element_type copy cos cosh custom_jvp_call div dynamic_slice dynamic_update_slice
empty empty2 eq exp expm1 floor gather ge gt igammac integer_pow iota is_finite jit le log log1p logistic
lt lt_to max min mul ne neg not one_minus_square optimization_barrier or pad platform_index pow
reduce_precision rem remat2 reshape rev round rsqrt scan select_n sign sin sinh slice split
sqrt square squeeze stack stop_gradient sub tanh tile transpose unstack while xor
"""
_INLINE = frozenset(_INLINE_NAMES.split())
_REDUCTIONS = frozenset(["reduce_and", "reduce_max", "reduce_min", "reduce_or", "reduce_sum"])
_LIBRARY_REDUCTION_SIZE = 4096  # From this many floats on, XLA hands a reduction to a library.


def is_inline(jaxpr: core.Jaxpr) -> bool:
    return all(map(is_inline_equation, jaxpr.eqns))


def is_inline_equation(equation: core.JaxprEqn) -> bool:
    name = equation.primitive.name
    if name in _REDUCTIONS:
        operand = array_type(equation.invars[0])
        return operand.size < _LIBRARY_REDUCTION_SIZE or operand.dtype.kind != "f"
    if name == "scatter":  # With a single index, XLA turns it into a dynamic update.
        return array_type(equation.invars[1]).ndim == 1
    if platforms := equation.params.get("branches_platforms"):
        on_cpu = next(i for i, names in enumerate(platforms) if names is None or "cpu" in names)
        return is_inline(equation.params["branches"][on_cpu].jaxpr)
    return name in _INLINE and all(map(is_inline, core.jaxprs_in_params(equation.params)))
