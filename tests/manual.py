"""What the manual's code prints. `python -m tests.manual [PAGE...]` records it, for you to review."""

import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path

import jax
import matplotlib.pyplot as plt

ROOT = Path(__file__).parents[1]
SLOW = ("README", "forecasting", "gradients", "own_models", "panels")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if blocks(page, "python")]


def record_of(page):
    return ROOT / "tests/printed" / f"{page.stem}.txt"


def printed_by(page):
    names = {"__name__": page.stem}
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()) as output,
        jax.numpy_rank_promotion("allow"),
    ):
        for block in blocks(page, "python"):
            exec(compile(block, page.name, "exec"), names)
    plt.close("all")
    return output.getvalue()


if __name__ == "__main__":
    for page in PAGES:
        if page.stem in sys.argv[1:] or not sys.argv[1:]:
            record_of(page).write_text(printed_by(page))
