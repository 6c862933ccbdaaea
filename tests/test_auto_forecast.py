import io

import chex
import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jts

pytestmark = pytest.mark.slow

RNG, TIME = np.random.default_rng(0), np.arange(56)
PLAIN = 50 + 0.5 * TIME + RNG.normal(size=56)
PANEL = pd.DataFrame(
    {
        "plain": PLAIN,
        "spiked": PLAIN + 500 * (TIME == 54),
        "gappy": np.where(TIME % 9 == 4, np.nan, PLAIN),
        "falling": 57 - TIME + RNG.uniform(size=56),
        "signed": 20 - PLAIN,
        "sparse": RNG.poisson(0.4, 56),
        "three": np.where(TIME < 53, np.nan, PLAIN),
        "one": np.where(TIME < 55, np.nan, PLAIN),
        "constant": 7 + 0 * TIME,
        "zero": 0 * TIME,
    },
    pd.date_range("2020", periods=56),
)
MODEL = jts.AutoForecast(horizon=4)


@pytest.fixture(scope="module")
def fit():
    with pytest.warns(jts.FitWarning):
        return MODEL.fit(PANEL)


def test_each_kind_of_series_gets_a_sound_forecast(fit):
    forecast = fit.forecast(4)
    mean, (lower, upper) = forecast.mean, forecast.interval()
    line = 50 + 0.5 * np.arange(56, 60)
    assert_allclose(mean[["plain", "spiked", "gappy", "three"]].T, [line] * 4, rtol=0.04)
    assert_allclose(mean["signed"], 20 - line, rtol=0.04)
    assert_allclose(mean[["constant", "zero"]], [[7, 0]] * 4)
    assert mean["sparse"].between(0.1, 0.8).all()
    assert lower.drop(columns="signed").min(axis=None) == 0
    assert (upper - lower)["three"].min() > (upper - lower)["plain"].max()
    assert fit.simulate(jax.random.key(0), 4)["falling"].min() >= 0


def test_it_shows_what_it_chose(fit):
    table = fit.to_frame()
    assert table.index[table.kind == "intermittent"].tolist() == ["sparse", "zero"]
    assert table.outliers[table.outliers > 0].to_dict() == {"spiked": 1}
    assert fit["plain"].to_frame().ets.item() == table.ets["plain"] != ""


def test_it_saves_and_updates(fit):
    jts.save(file := io.BytesIO(), fit)
    chex.assert_trees_all_equal(jts.load(io.BytesIO(file.getvalue())), fit)
    higher = fit[["plain", "sparse"]].update(PANEL[["plain", "sparse"]].tail(1).shift(freq="D") + 5)
    assert (higher.forecast(1).mean.iloc[0] > fit.forecast(2).mean.iloc[1][["plain", "sparse"]]).all()


def test_regressors_move_the_forecast_by_their_effect():
    offer = (RNG.uniform(size=(56, 1)) < 0.3).astype(float)
    fit = MODEL.fit(PLAIN + 20 * offer[:, 0], offer)
    assert_allclose(
        fit.forecast(4, [[1], [0], [1], [0]]).mean, 50 + 0.5 * np.arange(56, 60) + [20, 0, 20, 0], rtol=0.03
    )


def test_two_long_seasons_are_continued_also_after_an_update():
    rng = np.random.default_rng(1)
    pattern = np.resize(rng.normal(0, 5, 28), 570) + np.sin(np.arange(570) * np.pi / 28)
    y = 50 + pattern + rng.normal(0, 0.3, 570)
    fit = jts.AutoForecast((28, 56), horizon=4).fit(y[:560])
    assert_allclose(fit.forecast(4).mean, 50 + pattern[560:564], atol=1)
    assert_allclose(fit.update(y[560:566]).forecast(4).mean, 50 + pattern[566:], atol=1)
    assert fit.to_frame().members.item() == 2
