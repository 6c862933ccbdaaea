"""The roots of a model's lag polynomials."""

from jax import Array

from jts._record import Record, axes, record


@record
class Roots(Record):
    """The complex roots of the AR and MA polynomials, without those of the differences.

    For a vector model they are those of the determinants, nearest to zero first. A causal, invertible
    model has all of them outside the unit circle.
    """

    _one_row_per_series = True

    ar: Array = axes("root")
    ma: Array = axes("root")
