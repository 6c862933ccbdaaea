import runpy
import sys
from pathlib import Path

import jax
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from jts.__main__ import main

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        with jax.numpy_rank_promotion("allow"):
            return runpy.run_path(str(EXAMPLES / f"{name}.py"))

    yield run
    plt.close("all")


def test_the_main_job(capsys):
    main(count=300, length=200, horizon=2)
    assert "ARIMA(2,0,1) with mean: 300 series" in capsys.readouterr().out


def test_temperatures_from_simulation_and_from_a_file(run, tmp_path):
    simulated = run("temperatures")
    simulated["temperature"][::-1].to_csv(tmp_path / "newest_first.csv")
    read = run("temperatures", "newest_first.csv")
    assert_allclose(
        pd.DataFrame(read["smoothers"]).sort_index().dropna(), pd.DataFrame(simulated["smoothers"]).dropna()
    )
    assert (tmp_path / "temperatures.png").exists()


def test_correlated_draws(run):
    names = run("correlated_draws")
    assert_allclose(names["simulated"], names["exact"], rtol=0.05)


@pytest.mark.slow
def test_box_jenkins(run):
    params = run("box_jenkins")["fit"].params
    assert_allclose([*params.ar, *params.ma], [0.7, 0.5], atol=0.1)


@pytest.mark.slow
def test_two_series(run):
    names = run("two_series")
    assert (names["orders"].bic, names["test"].rank()) == (2, 1)


@pytest.mark.slow
def test_monthly_panel(run):
    names = run("monthly_panel")
    assert names["forecast"].mean.index[0][1] == pd.Timestamp("2008-01")
    assert names["scores"].coverage().mean() > 0.9


@pytest.mark.slow
def test_amortized_arma(run):
    assert run("amortized_arma")["error"] < 0.05


@pytest.mark.slow
def test_neural_mean(run):
    names = run("neural_mean")
    assert names["arma_mse"] < names["plain_mse"] / 3


@pytest.mark.slow
def test_neural_ets(run):
    names = run("neural_ets")
    assert names["neural"] < 0.75 * names["plain"]


@pytest.mark.slow
def test_bayesian_arma(run):
    names = run("bayesian_arma")
    for draws, true in zip(*(jax.tree.leaves(names[key]) for key in ("posterior", "truth"))):
        assert np.all(abs(draws.mean(0) - true) <= 3 * draws.std(0))
    assert names["posterior"].ar.std() < 0.1


def test_learned_smoother(run):
    names = run("learned_smoother")
    assert_allclose(names["alpha"], 0.3, atol=0.03)
    assert_allclose(names["corr"], names["truth"], atol=0.03)
