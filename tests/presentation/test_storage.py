import dataclasses
import io
import json
from pathlib import Path

import chex
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jts
from jts._present import schema
from tests.presentation.saved_fits import FITS, FRAME, LONG, SINCE_FORMAT_4, digest

FIXTURES = Path(__file__).with_name(f"format_{schema.FORMAT_VERSION}")


def as_bytes(fit):
    jts.save(file := io.BytesIO(), fit)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "version"),
    [(name, version) for name in FITS for version in range(1, schema.FORMAT_VERSION + 1)]
    + [
        pytest.param(name, version, marks=pytest.mark.slow)
        for name in SINCE_FORMAT_4
        for version in range(4, schema.FORMAT_VERSION + 1)
    ],
)
def test_files_of_every_version_open_and_round_trip(name, version):
    folder = FIXTURES.with_name(f"format_{version}")
    fit, expected = jts.load(folder / f"{name}.jts"), json.loads((folder / "expected.json").read_text())[name]
    again = jts.load(io.BytesIO(as_bytes(fit)))
    chex.assert_trees_all_equal(again, fit)
    assert digest(again)["index"] == expected["index"]
    assert_allclose(digest(again, version)["values"], expected["values"])


@pytest.mark.parametrize("version", range(1, schema.FORMAT_VERSION + 1))
def test_an_updated_fit_keeps_its_predictions(version):
    fit = jts.load(FIXTURES.with_name(f"format_{version}") / "arima_long_updated.jts")
    assert_allclose((fit.fitted + fit.residuals).dropna(), LONG[-1:])


@pytest.mark.parametrize("name", ["arima", "arima_long_updated", "var", "varma"])
def test_earlier_files_gain_the_uncertainty_of_their_estimates(name):
    old, new = (jts.load(FIXTURES.with_name(f"format_{version}") / f"{name}.jts") for version in (2, 3))
    assert_allclose(digest(old)["values"], digest(new)["values"], rtol=1e-4)


def test_a_version_1_var_recovers_the_moments_that_it_did_not_store():
    old, new = (jts.load(FIXTURES.with_name(f"format_{version}") / "var.jts") for version in (1, 2))
    pd.testing.assert_frame_equal(old.to_frame(), new.to_frame(), rtol=1e-10)
    assert_allclose(old.granger("north").statistic, new.granger("north").statistic)


@pytest.mark.parametrize(
    "columns",
    [
        pd.Index([17, "mixed"]),
        pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["region", "store"]),
        pd.CategoricalIndex(["b", "a"], name="kind"),
        pd.date_range("2020", periods=2, tz="+05:30"),
    ],
)
def test_labels_and_shared_regressors_survive(columns, tmp_path):
    exog = pd.Series(np.arange(32.0) ** 2, pd.date_range(FRAME.index[0], periods=32), name="price")
    fit = jts.AR(1).fit(FRAME.set_axis(columns, axis=1), exog)
    jts.save(tmp_path / "fit", fit)
    loaded = jts.load(str(tmp_path / "fit"))
    pd.testing.assert_frame_equal(loaded.forecast(2, exog).mean, fit.forecast(2, exog).mean)
    pd.testing.assert_frame_equal(loaded.to_frame(), fit.to_frame())


def test_bad_files_get_a_clear_error(monkeypatch):
    fit = jts.load(FIXTURES / "var.jts")
    whole = as_bytes(fit)
    np.savez(foreign := io.BytesIO(), x=1)
    flipped = whole[:200] + bytes(byte ^ 255 for byte in whole[200:220]) + whole[220:]
    for content in b"", b"a,b\n1,2", whole[: len(whole) // 2], foreign.getvalue(), flipped:
        with pytest.raises(ValueError, match="not a jts file, or is truncated"):
            jts.load(io.BytesIO(content))
    with monkeypatch.context() as patch:
        patch.setattr(schema, "FORMAT_VERSION", 99)
        newer = as_bytes(fit)
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        jts.load(io.BytesIO(newer))


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fail_midway(stream, **_):
        stream.write(b"partial")
        raise OSError("disk full")

    (path := tmp_path / "fit").write_bytes(b"old")
    monkeypatch.setattr(np, "savez", fail_midway)
    with pytest.raises(OSError, match="disk full"):
        jts.save(path, jts.load(FIXTURES / "var.jts"))
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("fit", b"old")]


@pytest.mark.parametrize("name", schema.TYPES)
def test_the_schema_names_every_field_of_its_classes(name):
    _, cls, attributes = schema.layout_named(name)
    fields = getattr(cls, "_fields", None) or [field.name for field in dataclasses.fields(cls)]
    assert sorted(attributes.values()) == sorted(fields)


def test_every_public_result_is_in_the_schema():
    public = [getattr(module, name) for module in (jts, jts.stats, jts.var) for name in module.__all__]
    results = {x for x in public if hasattr(x, "batch_shape")} - {jts.Fit, jts.Parameters}
    assert results <= {schema.layout_named(name).cls for name in schema.TYPES}
