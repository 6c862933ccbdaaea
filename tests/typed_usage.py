"""Users' code as a type checker sees it. Each ignored error must be one that it finds."""

from typing import assert_type

import jax
import jax.numpy as jnp
import numpy as np

import jts


class DecayParams(jts.Parameters):
    rate: jax.Array = jts.parameter(low=0, high=1)


class Decay(jts.LikelihoodModel[DecayParams]):
    noise: float = 1.0

    def starting_params(self, y: jax.Array, exog: jax.Array) -> DecayParams:
        return DecayParams(rate=jnp.array(0.5))

    def first_state(self, params: DecayParams, y: jax.Array, exog: jax.Array) -> jax.Array:
        return y[0]

    def step(
        self, params: DecayParams, state: jax.Array, y: jax.Array, exog: jax.Array
    ) -> tuple[jts.Distribution, jax.Array]:
        return jts.Normal(params.rate * state, self.noise), y


def analysis(y: np.ndarray) -> None:
    fit = jts.ARIMA((1, 1, 1)).fit(y)
    assert_type(fit.params, jts.ARIMAParams)
    assert_type(fit[0].update(y).forecast(3), jts.Forecast)
    assert_type(jts.VAR(2).fit(y).forecast(3), jts.VectorForecast)
    assert_type(jts.VECM().fit(y).stderr, jts.VECMParams)
    assert_type(Decay(noise=2.0).fit(y).params, DecayParams)
    print(
        fit.residuals.dropna(), fit.params.ar.loc["L1"], jnp.sum(fit.params.ar), np.mean(fit.forecast(3).mean)
    )
    print(jts.backtest(Decay(), y, horizon=3), jts.backtest(jts.VAR(), y, horizon=3))
    print(fit.forecast(3).meen)  # type: ignore[attr-defined]
    print(fit.params.gamma)  # type: ignore[attr-defined]
    print(Decay().fit(y).roots)  # type: ignore[attr-defined]
    print(Decay(noyse=2.0))  # type: ignore[call-arg]
    print(jts.VAR().filter(fit.params, y))  # type: ignore[arg-type]
    name: str = fit.params.ar  # type: ignore[assignment]
    print(name)
