"""Names for the kinds of value that go in and out, for readers and type checkers."""

from typing import TYPE_CHECKING, Any, TypeAlias

import jax
import numpy as np

UserData: TypeAlias = Any  # Numbers as users hold them: an array, a list, or a table of any library.
Tree: TypeAlias = Any  # A pytree of arrays.

if TYPE_CHECKING:

    class Values(jax.Array, np.ndarray):  # type: ignore[misc, override]
        """A result in the library of the data. Only the data tells which, so it offers what any would."""

        def __getattr__(self, name: str) -> Any: ...

    class Field:
        """A field of a record, which is given an array and read as `Values`."""

        def __get__(self, record: object, owner: type | None = None) -> Values: ...
        def __set__(self, record: object, value: jax.typing.ArrayLike) -> None: ...

else:
    Values = Field = jax.Array
