"""Recognises dates that are written as integers, such as 202152 for a year and a week."""

import numpy as np

_YEAR = (4, 1700, 2199)
_DATE = (_YEAR, (2, 1, 12), (2, 1, 31))
_HOUR, _MINUTE = (2, 0, 24), (2, 0, 59)

# For each number of digits: the fields, as (digits, least, most), and an example of making dates of them.
_CODES = {
    5: ((_YEAR, (1, 1, 4)), 'pd.PeriodIndex([f"{code // 10}Q{code % 10}" for code in index], freq="Q")'),
    6: (
        (_YEAR, (2, 0, 53)),
        'pd.to_datetime(index.astype(str), format="%Y%m") for months, or '
        'pd.to_datetime(index.astype(str) + "1", format="%G%V%u") for ISO weeks',
    ),
    7: ((_YEAR, (3, 1, 366)), 'pd.to_datetime(index.astype(str), format="%Y%j")'),
    8: (_DATE, 'pd.to_datetime(index.astype(str), format="%Y%m%d")'),
    10: ((*_DATE, _HOUR), 'pd.to_datetime(index.astype(str), format="%Y%m%d%H")'),
    12: ((*_DATE, _HOUR, _MINUTE), 'pd.to_datetime(index.astype(str), format="%Y%m%d%H%M")'),
    14: ((*_DATE, _HOUR, _MINUTE, _MINUTE), 'pd.to_datetime(index.astype(str), format="%Y%m%d%H%M%S")'),
}
_QUICK_SAMPLE = 100  # These first stamps are tried before all, which rules out most plain numbers cheaply.


def refuse_codes(
    earlier: np.ndarray, later: np.ndarray, follows: np.ndarray, name: str, step: int | None = None
) -> None:
    """Refuses neighbouring stamps that all spell dates, and that jump where a year, month or day ends.

    `step` is the usual distance between them; by default the least.
    """
    if earlier.dtype.kind not in "iuf" or not follows.any():
        return
    fields, conversion = _CODES.get(len(f"{earlier[0]:.0f}"), ((), ""))
    if not fields or not all(_has_fields(x, fields) for x in (earlier[:_QUICK_SAMPLE], earlier, later)):
        return
    gaps, base = later - earlier, 10 ** fields[-1][0]
    jumps = follows & (later // base != earlier // base) & (gaps > (step or gaps[follows].min()))
    if jumps.any():
        at = np.argmax(jumps)
        raise ValueError(
            f"The index of `{name}` steps from {earlier[at]:.0f} to {later[at]:.0f}, so it seems to hold "
            f"dates written as numbers. Convert it, as with {conversion}. If the rows are consecutive, "
            "reset_index(drop=True) will do."
        )


def _has_fields(numbers: np.ndarray, fields: tuple[tuple[int, int, int], ...]) -> bool:
    """Whether every number is made of these fields."""
    for digits, least, most in reversed(fields):
        numbers, field = np.divmod(numbers, 10**digits)
        if not ((least <= field) & (field <= most) & (field % 1 == 0)).all():
            return False
    return not numbers.any()
