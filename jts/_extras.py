"""Optional dependencies, imported when first needed."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Imports `module`, or says what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"This needs {package}. Run `pip install {package}`, "
            f'or `pip install ".[{extra}]"` in a clone of jts.'
        ) from error
