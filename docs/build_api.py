"""Writes docs/api.md from the docstrings: `python -m docs.build_api`."""

import inspect
import re
from pathlib import Path

import jts
from jts._record import Record


def signature(function, skip_self=False):
    parameters = list(inspect.signature(function).parameters.values())[skip_self:]
    return str(inspect.Signature([each.replace(annotation=inspect.Parameter.empty) for each in parameters]))


def markdown(docstring):
    """Turns the sections of a Google-style docstring into lists and code."""
    blocks = []
    for block in inspect.cleandoc(docstring or "").split("\n\n"):
        title, _, body = block.partition("\n")
        if title in ("Args:", "Attributes:"):
            block = re.sub(r"^    (\*?\w+):", r"- `\1`:", re.sub(r"\n {8}", " ", body), flags=re.MULTILINE)
        elif title == "Example:":
            block = f"```pycon\n{inspect.cleandoc(chr(10) + body)}\n```"
        elif title == "Returns:":
            block = f"Returns: {body.strip()}"
        blocks.append(block)
    return "\n\n".join(blocks)


def members(cls, seen):
    """Each public member in full the first time that it appears, and by name after that."""
    lines, repeated = [], []
    for name in (name for name in dir(cls) if not name.startswith("_")):
        member = inspect.getattr_static(cls, name)
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if not inspect.isfunction(function) or not inspect.getdoc(function):
            continue
        if function in seen:
            repeated.append(f"`{name}`")
            continue
        seen.add(function)
        call = "" if isinstance(member, property) else signature(function, skip_self=True)
        lines.append(f"**`.{name}{call}`** {markdown(inspect.getdoc(function))}")
    return lines + [f"As above: {', '.join(repeated)}."] * bool(repeated)


def render():
    parts, seen = (["# API reference\n\nBuilt from the docstrings by `python -m docs.build_api`."], set())
    for module in jts, jts.metrics, jts.random, jts.stats, jts.var, jts.plot:
        parts.append(f"## {module.__name__}\n\n{markdown(module.__doc__)}")
        for name in sorted(module.__all__):
            item = getattr(module, name)
            if inspect.ismodule(item):
                continue
            is_model = hasattr(item, "fit") and item not in (jts.Forecaster, jts.LikelihoodModel)
            built_by_users = inspect.isfunction(item) or is_model or item in (jts.Normal, jts.StudentT)
            call = signature(item) if built_by_users else ""
            parts.append(f"### `{module.__name__}.{name}{call}`\n\n{markdown(item.__doc__)}")
            if inspect.isclass(item) and issubclass(item, Record) and item is not jts.Parameters:
                parts.append(
                    "Fields: "
                    f"{', '.join(f'`{field}`' for field in item.__dataclass_fields__ if field[0] != '_')}."
                )
            parts += (
                members(item, seen)
                if inspect.isclass(item) and item.__name__ not in ("Status", "FitWarning")
                else []
            )
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(render())
