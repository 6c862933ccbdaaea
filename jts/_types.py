"""Names for the kinds of value that go in and out, for readers and type checkers."""

from types import ModuleType
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

type UserData = Any  # Numbers as users hold them: an array, a list, or a table of any library.
type Tree = Any  # A pytree of arrays.
type AnyArray = np.ndarray | jax.Array
type Namespace = ModuleType  # The module `numpy` or `jax.numpy`, which by convention is called `xp`.

# What a function of one series takes. NaN is missing, and may also be padding in front.
type Series = Float[jax.Array, "time"]
type System = Float[jax.Array, "time variables"]
type SeriesOrSystem = Float[jax.Array, "time *variables"]
type Regressors = Float[jax.Array, "time regressors"]

if TYPE_CHECKING:
    from jaxtyping import Float

    class Values(jax.Array, np.ndarray):  # type: ignore[misc, override]
        """A result in the library of the data. Only the data tells which, so it offers what any would."""

        def __getattr__(self, name: str) -> Any: ...

    class Field:
        """A field of a record, which is given an array and read as `Values`."""

        def __get__(self, record: object, owner: type | None = None) -> Values: ...
        def __set__(self, record: object, value: jax.typing.ArrayLike) -> None: ...

else:
    Values = Field = jax.Array
