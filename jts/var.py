"""Tools for vector autoregressions."""

from jts.models.var.selection import OrderSelection
from jts.models.var.varma import select_order

__all__ = ["OrderSelection", "select_order"]
