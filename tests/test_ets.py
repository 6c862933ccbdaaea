import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

import jts

PERIOD = 4
TIME = np.arange(56)
NOISE = np.random.default_rng(0).normal(size=(2, 56))
Y = (50 + 0.5 * TIME + NOISE[0].cumsum()) * (1 + 0.2 * np.sin(TIME * np.pi / 2 + 1) + 0.02 * NOISE[1])
WORDS = {"A": "add", "M": "mul"}


def params_of(error, season, gamma):
    pattern = np.array([0.15, 0.1, -0.2]) * (50 if season == "A" else 1)
    rates = dict(alpha=0.4, beta=0.1, gamma=gamma, phi=0.9, sigma=2 if error == "A" else 0.03)
    return dict(**rates, initial_level=50, initial_trend=0.5, initial_season=pattern)


def in_statsmodels(error, season):
    return ETSModel(pd.Series(Y), WORDS[error], "add", True, WORDS[season], PERIOD)


# statsmodels updates a multiplicative season with the new level, so that form is compared at a fixed season.
@pytest.mark.parametrize(("error", "season", "gamma"), [("A", "A", 0.2), ("M", "M", 0.0)])
def test_likelihood_states_and_forecasts_agree_with_statsmodels(error, season, gamma):
    model, given = jts.ETS(error, "Ad", season, PERIOD), params_of(error, season, gamma)
    seasons = np.append(given["initial_season"], -given["initial_season"].sum()) + (season == "M")
    theirs = in_statsmodels(error, season).smooth([0.4, 0.1, gamma, 0.9, 50, 0.5, *seasons[::-1]])
    fit = model.filter(model.params(**given | {"sigma": np.sqrt(np.mean(theirs.resid**2))}), Y)
    assert_allclose(fit.log_likelihood, theirs.llf)
    assert_allclose(fit.components.level, theirs.level)
    assert_allclose(fit.components.season + (season == "M"), theirs.season)
    assert_allclose(fit.forecast(9).mean, theirs.forecast(9))
    if error == "A":
        assert_allclose(fit.forecast(9).std ** 2, theirs.get_prediction(56, 64).var_pred_mean)


def test_a_multiplicative_season_with_gaps_is_the_textbook_recursion():
    model, y = jts.ETS("M", "Ad", "M", PERIOD), np.where(np.isin(TIME, [7, 20, 21]), np.nan, Y)
    level, trend, seasons, total = 50, 0.5, [1.15, 1.1, 0.8, 0.95], 0
    for value in y:
        base = level + 0.9 * trend
        mean = base * seasons[0]
        error = np.nan_to_num(value / mean - 1)
        total += np.nan_to_num(stats.norm.logpdf(value, mean, 0.03 * mean))
        level, trend = base * (1 + 0.4 * error), 0.9 * trend + 0.1 * base * error
        seasons = [*seasons[1:], seasons[0] * (1 + 0.2 * error)]
    assert_allclose(model.filter(model.params(**params_of("M", "M", 0.2)), y).log_likelihood, total)


def test_the_simplest_form_is_an_ewma_at_its_least_squares_rate():
    y = 20 + NOISE[0].cumsum() + NOISE[1]

    def levels(alpha, first):
        return pd.Series([first, *y]).ewm(alpha=alpha, adjust=False).mean().to_numpy()

    best = optimize.least_squares(lambda x: y - levels(*x)[:-1], [0.5, 20], bounds=([0.01, 0], [1, 40])).x
    fit = jts.ETS().fit(y)
    assert_allclose([fit.params.alpha, fit.params.initial_level], best, rtol=1e-3)
    assert_allclose(fit.forecast(3).mean, levels(*best)[-1], rtol=1e-4)


@pytest.mark.slow
def test_auto_ets_finds_the_form_and_a_maximum_no_lower_than_statsmodels():
    flat = 50 + NOISE[1]
    fits = jts.AutoETS(PERIOD).fit([Y, flat, flat - 50, Y[:5]])
    assert [form[-1] for form in fits.form] == ["M", "N", "N", "N"]
    assert fits.form[2] == "ANN"
    theirs = ETSModel(Y, "mul", "add", False, "mul", PERIOD).fit(disp=0)
    assert fits.aicc[0] <= -2 * theirs.llf + 2 * 9 * 56 / (56 - 9 - 1) + 0.01
    assert len(jts.plot.components(fits[0].components)) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("X",), "error"), (("A", "N", "A"), "season_length"), (("A", "N", "A", 169), "168")],
)
def test_mistakes_name_the_argument(arguments, message):
    with pytest.raises(ValueError, match=message):
        jts.ETS(*arguments)
