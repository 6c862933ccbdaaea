"""Runs the manual's Python blocks and checks what they print, and runs every example in a docstring."""

import doctest
import importlib
import pkgutil
import re

import jax
import numpy as np
import pytest

import jts
from docs import build_api
from tests import manual

_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[+-]?\d+)?")


def words_and_numbers(text):
    """The layout of a table depends on its digits, so spaces and rules do not count."""
    text = re.sub(r"--+", "", text)
    return re.sub(r"\s", "", _NUMBER.sub("#", text)), np.array(_NUMBER.findall(text), float)


@pytest.mark.parametrize(
    "page",
    [pytest.param(x, id=x.name, marks=[pytest.mark.slow] * (x.stem in manual.SLOW)) for x in manual.PAGES],
)
def test_the_manual_prints_what_is_on_record(page):
    printed = manual.printed_by(page)
    (words, numbers), expected = map(words_and_numbers, (printed, manual.record_of(page).read_text()))
    assert words == expected[0], "If the change is meant, run python -m tests.manual"
    np.testing.assert_allclose(numbers, expected[1], rtol=0.01, atol=0.002)  # Much of it is in float32.
    for shown in manual.blocks(page, "text"):
        assert shown in printed


def test_docstring_examples():
    modules = [importlib.import_module(each.name) for each in pkgutil.walk_packages(jts.__path__, "jts.")]
    names = {"jts": jts, "np": np, "jax": jax}
    results = [doctest.testmod(module, extraglobs=names) for module in modules]
    assert sum(result.attempted for result in results) > 10
    assert not sum(result.failed for result in results)


def test_the_api_reference_is_current():
    assert (manual.ROOT / "docs/api.md").read_text() == build_api.render(), "Run python -m docs.build_api"
