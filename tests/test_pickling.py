import copy
import pickle
from pathlib import Path

import pandas as pd
import pytest

import jts
from tests.presentation.saved_fits import FITS, FRAME, digest

FIXTURES = Path(__file__).with_name("presentation") / "format_2"


def copies(value):
    return pickle.loads(pickle.dumps(value)), copy.deepcopy(value)


@pytest.mark.parametrize(
    "specification",
    [
        jts.AR(2),
        jts.MA(1),
        jts.ARMA(1, 1),
        jts.ARIMA((1, 1, 1), (0, 1, 1, 12)),
        jts.AutoARIMA(12),
        jts.VAR(2),
        jts.VARMA(1, 1),
        jts.VECM(1, 1),
        jts.damped_newton(0.5),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_copy_of_a_specification_is_equal(specification):
    assert {specification, *copies(specification)} == {specification}


@pytest.mark.parametrize("name", FITS)
def test_a_copy_of_a_fit_keeps_its_results_and_labels(name):
    fit = jts.load(FIXTURES / f"{name}.jts")
    for again, params in zip(copies(fit), copies(fit.params)):
        assert digest(again) == digest(fit)
        assert params.to_frame().equals(fit.params.to_frame())


def test_a_copy_of_a_stream_matches_new_points_by_name():
    stream = jts.EWMStream.start(FRAME.shape[1], alpha=0.3).update(FRAME)
    for again in copies(stream):
        pd.testing.assert_series_equal(again.update(FRAME.iloc[:, ::-1]).mean, stream.update(FRAME).mean)
