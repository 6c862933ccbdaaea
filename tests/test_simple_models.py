"""Theta, the naive forecasts and intermittent demand."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import jts

WALK = 30 + np.random.default_rng(1).normal(0.3, 1, 56).cumsum()


def test_theta_follows_its_equations_with_a_line_refitted_at_each_point():
    model, (alpha, weight, level) = jts.Theta(), (0.4, 0.6, 29.0)
    fit = model.filter(model.params(alpha=alpha, weight=weight, initial_level=level, sigma=1.0), WALK)
    values, means = list(WALK), []
    for t in range(1, 60):
        line = np.polyfit(np.arange(1, t), values[: t - 1], 1) if t > 2 else (0, WALK[0])
        drift = (1 - alpha) ** (t - 1) * (line[1] - WALK[0]) + (1 - (1 - alpha) ** t) * line[0] / alpha
        means.append(level + weight * drift)
        values += means[-1:] * (t > 56)
        level += alpha * (values[t - 1] - level)
    assert_allclose([*fit.fitted, *fit.forecast(3).mean], means)


@pytest.mark.slow
def test_theta_takes_out_a_season_only_if_there_is_one():
    factors = np.array([1.3, 1, 0.6, 1.1])
    seasonal, plain = (np.tile(x, 14) * (50 + np.diff(WALK, prepend=30)) for x in (factors, np.ones(4)))
    means = jts.Theta(4).fit([seasonal, plain], time_axis=1).forecast(4).mean
    assert_allclose(means / means.mean(1, keepdims=True), [factors, np.ones(4)], rtol=0.015)


@pytest.mark.slow
def test_naive_forecasts_are_those_of_the_textbook():
    steps = np.arange(1, 7)
    plain = jts.Naive().fit(WALK).forecast(6, parameter_uncertainty=False)
    assert_allclose([plain.mean, plain.std**2], [WALK[-1] + 0 * steps, steps * np.mean(np.diff(WALK) ** 2)])
    assert_allclose(jts.Naive(4).fit(WALK).forecast(6).mean, np.resize(WALK[-4:], 6))
    assert_allclose(jts.Naive(drift=True).fit(WALK).forecast(6).mean, WALK[-1] + steps * np.diff(WALK).mean())


class TestIntermittent:
    model = jts.Intermittent()
    sales = np.random.default_rng(0).poisson(np.linspace(0.1, 1.2, 200)[:, None], (200, 57)).astype(float)

    def test_likelihood_and_mean_equal_a_plain_loop(self):
        y = self.sales[60, :56]
        chance, size, total = ((y > 0).sum() + 0.5) / 57, y[y > 0].mean(), 0
        for value in y:
            density = stats.lognorm(0.5, scale=size * np.exp(-(0.5**2) / 2)).pdf(value)
            total += np.log(chance * density if value else 1 - chance)
            chance += 0.15 * ((0.999 if value else 0.001) - chance)
            size += 0.4 * (value - size) * (value > 0)
        fit = self.model.filter(self.model.params(chance_rate=0.15, size_rate=0.4, sigma=0.5), y)
        assert_allclose([fit.log_likelihood, fit.forecast(1).mean[0]], [total, chance * size])

    @pytest.mark.slow
    def test_intervals_cover_and_nothing_is_negative(self):
        fit = self.model.fit(self.sales[:, :56], time_axis=1)
        lower, upper = fit.forecast(1).interval(0.9)
        assert lower.min() == 0 == fit.simulate(jax.random.key(0), 3, paths=20).min()
        assert 0.9 <= np.mean(self.sales[:, 56:] <= upper) <= 0.99
