"""Runs every Python block of the manual and every example in a docstring."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import jax
import matplotlib.pyplot as plt
import numpy as np
import pytest

import jts
from docs import build_api

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text())
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    with jax.numpy_rank_promotion("allow"):
        for block in BLOCK.findall(page.read_text()):
            exec(compile(block, page.name, "exec"), names)
    plt.close("all")
    assert names["jts"] is jts


def test_docstring_examples():
    modules = [importlib.import_module(each.name) for each in pkgutil.walk_packages(jts.__path__, "jts.")]
    results = [doctest.testmod(module, extraglobs={"jts": jts, "np": np}) for module in modules]
    assert sum(result.attempted for result in results) > 10
    assert not sum(result.failed for result in results)


def test_the_api_reference_is_current():
    assert (ROOT / "docs/api.md").read_text() == build_api.render(), "Run python -m docs.build_api"
