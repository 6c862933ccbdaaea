import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.testing import assert_allclose

import jts
from jts._optimize.minimize import Settings


def loss(x, target):
    return (jnp.array([1, 10]) * (x - target) ** 2).sum() + (x**4).sum()


def minimize(target):
    optimizer = jts.damped_newton()

    def step(carry, _):
        x, state = carry
        value, gradient = jax.value_and_grad(loss)(x, target)
        updates, state = optimizer.update(
            gradient, state, x, value=value, curvature=jnp.diag(jnp.array([2.0, 20]))
        )
        return (optax.apply_updates(x, updates), state), None

    return jax.lax.scan(step, (jnp.zeros(2), optimizer.init(jnp.zeros(2))), length=30)[0][1].params


def test_works_as_a_plain_optax_transformation_beside_a_nan_lane():
    expected = [max(np.roots([4, 0, 2 * w, -2 * w]).real) for w in (1, 10)]
    assert_allclose(jax.jit(jax.vmap(minimize))(jnp.array([1, np.nan]))[0], expected, atol=1e-4)


def test_naming_the_default_optimizer_changes_no_setting():
    named, default = Settings(jts.damped_newton()), Settings()
    assert (named.step_limit(), named.tolerance(np.ones(1))) == (300, default.tolerance(np.ones(1)))


def test_a_vanishing_step_leaves_the_curvature_alone():
    optimizer, tiny = jts.damped_newton(), jnp.full(2, 1e-19)
    _, before = optimizer.update(
        0 * tiny, optimizer.init(0 * tiny), 0 * tiny, value=jnp.ones(()), curvature=jnp.eye(2)
    )
    updates, state = optimizer.update(tiny, before, tiny, value=jnp.ones(()), curvature=jnp.eye(2))
    assert (state.hessian == before.hessian).all()
    assert jnp.isfinite(updates).all()


def test_a_start_with_cancelling_roots_leads_to_a_maximum_in_any_units():
    model, walks = jts.ARIMA((1, 1, 1)), np.random.default_rng(0).normal(size=(400, 200)).cumsum(1)
    fits, scaled = (model.fit(scale * walks, time_axis=1) for scale in (1, 10))
    assert fits.converged.all()
    assert fits.gradient_norm.max() < 0.01
    assert_allclose(scaled.log_likelihood + 199 * np.log(10), fits.log_likelihood, atol=1e-4)


def test_optimizers_are_equal_by_value():
    assert len({Settings(jts.damped_newton(step)) for step in (1, 1.0, jnp.ones(()))}) == 1
    assert jts.damped_newton() not in (jts.damped_newton(far=2), jts.damped_newton(ridge=2))
