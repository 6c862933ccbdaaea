"""Labelled arguments in another order give the same results, or an error."""

import dataclasses

import jax
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import jts
from tests.boundary.test_pandas import EXOG, MODEL, MONTHS, VALUES, WIDE

SWAPPED = ["c", "a", "b"]


def test_masks_and_slices_go_by_label():
    fits = MODEL.fit(WIDE)
    assert list(fits[pd.Series({"c": True, "b": pd.NA, "a": False}, dtype="boolean")].aic.index) == ["c"]
    assert list(fits["b":"c"].aic.index) == ["b", "c"]
    with pytest.raises(ValueError, match="names no series"):
        fits[pd.Series([True, False, False])]


def test_rates_and_coefficients():
    alpha = pd.Series({"c": 0.9, "a": 0.1, "b": 0.5})
    stream = jts.EWMStream.start(3, alpha=alpha).update(WIDE)
    assert_allclose(stream.mean[WIDE.columns], [WIDE[x].ewm(alpha=alpha[x]).mean().iloc[-1] for x in WIDE])
    assert_frame_equal(jts.lfilter(alpha.to_frame(), 1, WIDE), WIDE * alpha[WIDE.columns])


def test_parameters():
    params, key = MODEL.fit(WIDE, EXOG).params, jax.random.key(0)
    assert_allclose(*(MODEL.simulate(key, params, 2, x[:2]) for x in (EXOG, EXOG.iloc[:, ::-1])))
    edited = dataclasses.replace(params, sigma2=params.sigma2)
    expected = MODEL.log_likelihood(params, WIDE, EXOG)[SWAPPED]
    assert_series_equal(MODEL.log_likelihood(edited, WIDE[SWAPPED], EXOG), expected)
    with pytest.raises(ValueError, match="`start` is for the columns"):
        MODEL.fit(WIDE, EXOG.set_axis(["rain", "wind"], axis=1), start=params)


def test_parameters_edited_in_place_count_as_arrays_do():
    exog = EXOG.to_numpy()[:30]
    labelled, plain = MODEL.fit(WIDE, EXOG).params, MODEL.fit(VALUES, exog, time_axis=1).params
    labelled.ar.loc["b"] = plain.ar[1] = 0.9
    labelled.sigma2["b"] = plain.sigma2[1] = 7.0
    labelled.exog["price"] = labelled.exog.pop("price")
    expected = MODEL.log_likelihood(plain, VALUES, exog, time_axis=1)
    assert_allclose(MODEL.log_likelihood(labelled, WIDE, EXOG), expected)
    assert_allclose(MODEL.log_likelihood(labelled["b"], WIDE.b, EXOG), expected[1])
    assert_allclose([one.sigma2 for one in labelled], plain.sigma2)
    assert labelled.to_frame().loc["b", "ar.L1"] == 0.9
    del labelled.sigma2["a"]
    with pytest.raises(ValueError, match="`sigma2` has no row for a"):
        MODEL.log_likelihood(labelled, WIDE, EXOG)


@pytest.mark.parametrize("columns", [[1, "1", "c"], ["a", "a.a", "c"]])
def test_labels_that_print_alike_keep_their_own_rows(columns):
    table, expected = (jts.VAR(1).fit(x).to_frame() for x in (WIDE.set_axis(columns, axis=1), WIDE))
    assert table.index.is_unique
    assert_allclose(table, expected)


def test_a_series_of_regressors_named_zero():
    frame = EXOG[["price"]].set_axis([0], axis=1)
    fits = (MODEL.fit(WIDE.a[:28], x) for x in (frame[0], frame))
    assert_series_equal(*(fit.forecast(2, frame).mean for fit in fits))


def test_variables():
    model = jts.VAR(1)
    fit = model.fit(WIDE)
    assert_allclose(model.log_likelihood(fit.params, [WIDE[SWAPPED]] * 2), fit.log_likelihood)
    with pytest.raises(ValueError, match="`params` is for the columns"):
        model.filter(fit.params, WIDE[SWAPPED].rename(columns={"c": "d"}))
    nested = model.fit(WIDE.set_axis(pd.MultiIndex.from_tuples([(1, 0), (1, 1), (0, 1)]), axis=1))
    assert nested.granger((1, 0)).statistic == fit.granger("a").statistic


def test_lists_follow_the_order_of_the_batch():
    prices = [EXOG.price, 2 * EXOG.rain.rename("price")]
    fits = MODEL.fit([WIDE.a[:28], WIDE.b[:28]], prices)[::-1].update(
        [WIDE.b[28:], WIDE.a[28:]], prices[::-1]
    )
    alone = MODEL.fit(WIDE.b[:28], prices[1]).update(WIDE.b[28:], prices[1])
    assert_allclose(fits.forecast(1, prices[::-1]).mean[1], alone.forecast(1, prices[1]).mean)
    with pytest.raises(ValueError, match="a row for each point of its series"):
        MODEL.fit([VALUES[0], VALUES[1, 5:]], [VALUES[2, 5:], VALUES[2]])


def test_wide_news_for_part_of_a_long_panel():
    fits = MODEL.fit(pd.concat({"a": WIDE.a, "b": WIDE.b[:25]}))
    forecast = fits.update(WIDE[["b"]][25:27]).forecast(1).mean
    assert list(forecast.index) == [("a", MONTHS[30]), ("b", MONTHS[27])]
    with pytest.raises(ValueError, match="empty"):
        fits.update(WIDE[:0])


def test_integrate_restores_a_series_that_left_no_change():
    panel = pd.concat({"x": WIDE.a, "y": WIDE.b[:1], "z": WIDE.c[:9]})
    assert_series_equal(
        jts.integrate(jts.diff(panel), panel.groupby(level=0).head(1)), panel, check_names=False
    )


def test_engle_granger_pairs_series_by_label():
    y, x = WIDE.cumsum(), WIDE[::-1].set_axis(WIDE.index).cumsum()
    expected = jts.stats.engle_granger(y.to_numpy(), x.to_numpy(), time_axis=0).statistic
    for form in lambda frame: frame.unstack().to_frame(), lambda frame: pd.concat({"all": frame}, axis=1):
        assert_allclose(jts.stats.engle_granger(form(y), form(x[SWAPPED])).statistic, expected)


def test_editing_a_result_leaves_the_fit_alone():
    fit = MODEL.fit(VALUES[0])
    before = fit.ljung_box().statistic, fit.forecast(1).mean[0], fit.tvalues.ar[0]
    fit.standardized_residuals[:9] = fit.params.ar[:] = fit.stderr.ar[:] = 0.1
    assert (fit.ljung_box().statistic, fit.forecast(1).mean[0], fit.tvalues.ar[0]) == before
