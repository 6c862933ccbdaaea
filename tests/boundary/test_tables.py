"""Named columns are matched by name in every library, and checked before they become regressors."""

import io
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import jts
from tests.boundary.test_pandas import EXOG, MODEL, MONTHS, VALUES, WIDE

LIBRARIES = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "pyarrow": lambda x: pa.table(dict(x))}
HELD = pytest.mark.parametrize("held", LIBRARIES.values(), ids=LIBRARIES)
X, SWAPPED, KEY = EXOG.to_numpy(), EXOG[["rain", "price"]], jax.random.key(0)


def reloaded(fit):
    file = io.BytesIO()
    jts.save(file, fit)
    return jts.load(io.BytesIO(file.getvalue()))


@HELD
@pytest.mark.parametrize("later", LIBRARIES.values(), ids=LIBRARIES)
@pytest.mark.parametrize("y", [VALUES[0], WIDE.a, pl.Series(VALUES[0])], ids=["array", "pandas", "polars"])
def test_regressors_are_matched_by_name(y, held, later):
    fit, plain = reloaded(MODEL.fit(y, held(EXOG[:30]))), MODEL.fit(VALUES[0], X[:30])
    past, future = later(SWAPPED[:30]), later(SWAPPED[30:].assign(note="unused"))
    assert_allclose(fit.forecast(3, future).mean, plain.forecast(3, X[30:]).mean)
    assert_allclose(fit.simulate(KEY, 3, future), plain.simulate(KEY, 3, X[30:]))
    assert_allclose(MODEL.simulate(KEY, fit.params, 3, future), MODEL.simulate(KEY, plain.params, 3, X[30:]))
    assert_allclose(MODEL.log_likelihood(fit.params, y, past), plain.log_likelihood)
    assert_allclose(
        MODEL.filter(fit.params, y, X[:30]).forecast(3, future).mean, fit.forecast(3, X[30:]).mean
    )
    assert_allclose(
        fit.update([4.0], later(SWAPPED[30:31])).forecast(2, later(SWAPPED[31:])).mean,
        plain.update([4.0], X[30:31]).forecast(2, X[31:]).mean,
    )
    assert "exog.rain" in fit.to_frame().index
    assert "exog.rain" in fit.summary()
    with pytest.raises(ValueError, match="lacks the column price"):
        fit.forecast(3, later(EXOG[30:].rename(columns={"price": "cost"})))


@HELD
def test_a_start_is_matched_by_name(held):
    params = MODEL.fit(VALUES[0], held(EXOG[:30])).params
    given = MODEL._read_params(params, MODEL._read_for_fit(VALUES[0], held(SWAPPED[:30]), None)[0], "start")
    assert_allclose(given.tree.exog, params.exog[::-1])
    model = jts.VAR(1)
    params = model.fit(held(WIDE)).params
    given = model._read_params(
        params, model._read_for_fit(held(WIDE[["c", "a", "b"]]), None, None)[0], "start"
    )
    assert_allclose(given.tree.ar, model.fit(VALUES[[2, 0, 1]].T).params.ar)


@HELD
def test_batches_keep_the_names_of_regressors(held):
    plain = MODEL.fit(VALUES, X[:30], time_axis=1).forecast(3, X[30:]).mean
    future = held(SWAPPED[30:])
    fits = MODEL.fit(VALUES, [held(EXOG[:30]), held(SWAPPED[:30]), held(EXOG[:30])], time_axis=1)
    assert isinstance(fits.params.exog, np.ndarray)
    assert_allclose(fits[1:][0].forecast(3, future).mean, plain[1], rtol=1e-6)
    nested = MODEL.fit(VALUES[None], held(EXOG[:30]), time_axis=-1)
    assert_allclose(nested[0, 2].forecast(3, future).mean, plain[2])
    assert jax.tree.structure(fits) == jax.tree.structure(MODEL.fit(VALUES, X[:30], time_axis=1))


@HELD
@pytest.mark.parametrize("later", LIBRARIES.values(), ids=LIBRARIES)
def test_series_and_variables_are_matched_by_name(held, later):
    news, swapped = VALUES.T[:2], pd.DataFrame(VALUES.T[:2], MONTHS[30:32], WIDE.columns)[["c", "a", "b"]]
    fits, plain = MODEL.fit(held(WIDE), time_axis=0), MODEL.fit(VALUES, time_axis=1)
    expected = plain.update(news, time_axis=0).forecast(1).mean
    assert_allclose(reloaded(fits).update(later(swapped))["b"].forecast(1).mean, expected[1])
    assert list(fits[["c", "a"]].to_frame().index) == ["c", "a"]
    assert_allclose(
        MODEL.log_likelihood(fits.params, later(WIDE[["c", "a"]]), time_axis=0), plain.log_likelihood[[2, 0]]
    )
    table = jts.backtest(MODEL, held(WIDE), horizon=2, time_axis=0).to_frame()
    assert_allclose(table.actual["b"], VALUES[1, -2:])
    model = jts.VAR(1)
    fit, plain = model.fit(held(WIDE)), model.fit(VALUES.T)
    assert_allclose(fit.update(later(swapped)).forecast(1).mean, plain.update(news).forecast(1).mean)
    assert_allclose(model.log_likelihood(fit.params, later(WIDE[["c", "a", "b"]])), plain.log_likelihood)
    assert "ar.L1.b.c" in fit.to_frame().index
    with pytest.raises(ValueError, match="lacks the column b"):
        fit.update(later(swapped[["c", "a"]]))
    with pytest.raises(ValueError, match="lacks the column b"):
        model.filter(fit.params, later(WIDE[["c", "a"]]))


@HELD
@pytest.mark.parametrize("column", [MONTHS[:30], MONTHS[:30].date, "text"], ids=["times", "dates", "text"])
def test_dates_and_text_are_refused_by_name(held, column):
    exog = held(EXOG[:30].assign(day=column))
    for y, x in (VALUES[0], exog), (WIDE.a, exog), (WIDE, [exog] * 3):
        with pytest.raises(TypeError, match="Column 'day'"):
            MODEL.fit(y, x)


@HELD
def test_nulls_and_booleans_are_numbers(held):
    frame = pd.DataFrame(
        {"n": pd.array([1, None, 3], "Int64"), "b": pd.array([True, None, False], "boolean")}
    )
    assert_allclose(jts.sma(held(frame), 1, time_axis=0), [[1, 1], [np.nan, np.nan], [3, 0]])


@HELD
def test_a_forecast_keeps_the_names_of_its_series(held):
    forecast = jts.AR(0).fit(held(EXOG), time_axis=0).forecast(2)
    assert list(forecast.to_frame().index.unique(0)) == list(EXOG)
    assert_allclose(reloaded(forecast)["rain"].mean, EXOG.rain.mean())
    assert jts.plot.forecast(forecast["rain"], EXOG.rain).get_title() == "rain"


def test_names_need_no_pandas():
    code = """
import io, sys
sys.modules["pandas"] = None
import jts
assert "narwhals" not in sys.modules
import polars as pl
model, file = jts.AR(0), io.BytesIO()
x = pl.DataFrame({"a": [1, 2, 4], "b": [0, 1, 0]})
jts.save(file, model.filter(model.params(exog=[1, 10]), [1, 12, 4], x))
file.seek(0)
assert jts.load(file).forecast(1, pl.DataFrame({"b": [2], "a": [3]})).mean == 23
"""
    subprocess.run([sys.executable, "-c", code], env=os.environ, check=True)


@pytest.mark.parametrize(
    "fit",
    [
        MODEL.fit,
        MODEL.fit_pooled,
        jts.AutoARIMA().fit,
        jts.VAR(1).fit,
        jts.VECM().fit,
        lambda y, exog: jts.var.select_order(y, 1, exog=exog),
        lambda y, exog: jts.stats.johansen(y, exog=exog),
        lambda y, exog: jts.backtest(MODEL, y, exog, horizon=2),
        lambda y, exog: jts.VAR(1).fit(jnp.asarray(y.to_numpy()), pl.from_pandas(exog)),
    ],
)
def test_regressors_that_would_discard_over_a_quarter_are_refused(fit):
    exog = EXOG[:30].copy()
    exog.iloc[:1, 0] = exog.iloc[:8, 1] = np.nan
    with pytest.raises(ValueError, match=r"'rain', would discard 27%.*interpolate.*drop.*trim"):
        fit(WIDE, exog)


def test_only_observations_count_as_discarded():
    exog = EXOG[:30].mask(np.arange(30)[:, None] < [0, 7])
    fit = MODEL.fit(WIDE.a, exog)
    with pytest.raises(ValueError, match="'rain'"):
        jts.backtest(MODEL, WIDE.a, exog, horizon=10)
    exog = EXOG[:30].mask(np.arange(30)[:, None] < [0, 15])
    assert MODEL.fit(WIDE.a.mask(exog.rain.isna()), exog).nobs == 15
    assert MODEL.filter(fit.params, WIDE.a, exog).nobs == 15
    with pytest.raises(ValueError, match="column 1"):
        MODEL.fit(VALUES[0], exog.to_numpy())
