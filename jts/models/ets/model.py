"""Exponential smoothing, of a given form or of the best one for each series."""

import itertools
from collections.abc import Mapping

from jts._frames import checks
from jts._record import parameter
from jts._types import Field, Regressors, Series
from jts.core.stepwise.recursion import Candidate
from jts.models.ets import recursion
from jts.models.ets.fit import AutoETSFit, ETSFit
from jts.models.ets.recursion import ETSParams, Multiplicative, Smoothing

_ALPHAS = 0.2, 0.7  # A likelihood may have a maximum for a smooth level, and another for a lively one.
_ONE_ALPHA = 0.3


class ETS(Smoothing[ETSParams, ETSFit[ETSParams]]):
    """Exponential smoothing as a state-space model (Hyndman, Koehler, Ord and Snyder 2008).

    See `ETSParams` for the equations. The initial states are estimated with the other parameters, by maximum
    likelihood. A multiplicative form needs positive data.

    Args:
        error: "A" for additive or "M" for multiplicative.
        trend: "N" for none, "A", or "Ad" for a damped one.
        season: "N", "A" or "M".
        season_length: The period, up to 168.

    Example:
        >>> fit = jts.ETS(trend="A").fit([10, 12, 13, 16, 18, 19, 22, 24, 25, 28])
        >>> print(fit.forecast(2).mean.round(1))
        [29.6 31.6]
    """

    error: str = "A"
    trend: str = "N"
    season: str = "N"
    season_length: int = 1

    fit_type = ETSFit

    def __post_init__(self) -> None:
        checks.one_of(self.error, "error", ("A", "M"))
        checks.one_of(self.trend, "trend", ("N", "A", "Ad"))
        has_season = checks.one_of(self.season, "season", ("N", "A", "M")) != "N"
        period = checks.whole_number(
            self.season_length, "season_length", 1 + has_season, recursion.MAX_SEASON
        )
        object.__setattr__(self, "season_length", period if has_season else 1)

    def __str__(self) -> str:
        return f"ETS({self.error},{self.trend},{self.season})" + f"[{self.season_length}]" * (
            self.season != "N"
        )

    @property
    def constants(self) -> Mapping[str, float]:
        return _constants(self.trend, self.season)

    def starting_params(self, y: Series, exog: Regressors) -> list[ETSParams]:
        form = Multiplicative(self.error == "M", self.season == "M"), dict(self.constants)
        return [
            ETSParams(**recursion.rough_estimates(self.season_length, y, *form, alpha)) for alpha in _ALPHAS
        ]

    def _multiplicative(self, params: ETSParams) -> Multiplicative:
        return Multiplicative(self.error == "M", self.season == "M")


class AutoETSParams(ETSParams):
    """`ETSParams`, and for each of the error and the season, one if it is multiplicative and else zero."""

    multiplicative_error: Field = parameter()
    multiplicative_season: Field = parameter()


class AutoETS(Smoothing[AutoETSParams, AutoETSFit[AutoETSParams]]):
    """Chooses the form of `ETS` for each series by AICc.

    It tries all but those with an additive error and a multiplicative season, whose variance can be infinite.

    Args:
        season_length: The period, up to 168; 1 for no season.
    """

    season_length: int = 1

    fit_type = AutoETSFit

    def __post_init__(self) -> None:
        period = checks.whole_number(self.season_length, "season_length", 1, recursion.MAX_SEASON)
        object.__setattr__(self, "season_length", period)

    def starting_params(self, y: Series, exog: Regressors) -> list[Candidate[AutoETSParams]]:
        """The richer forms come first, since a strong leader lets the search give the others up sooner."""
        kinds = [("M", "M"), ("A", "A"), ("M", "A")] * (self.season_length > 1) + [("M", "N"), ("A", "N")]
        candidates = []
        for (error, season), trend in itertools.product(kinds, ("N", "A", "Ad")):
            form, constants = Multiplicative(error == "M", season == "M"), _constants(trend, season)
            fields = recursion.rough_estimates(self.season_length, y, form, constants, _ONE_ALPHA)
            flags = {"multiplicative_error": float(form.error), "multiplicative_season": float(form.season)}
            candidates.append(Candidate(AutoETSParams(**fields, **flags), (*constants, *flags)))
        return candidates

    def _multiplicative(self, params: AutoETSParams) -> Multiplicative:
        return Multiplicative(params.multiplicative_error > 0, params.multiplicative_season > 0)


def _constants(trend: str, season: str) -> dict[str, float]:
    constants = {} if trend == "Ad" else {"phi": 1.0}
    constants |= {"beta": 0.0, "initial_trend": 0.0} if trend == "N" else {}
    return constants | ({"gamma": 0.0, "initial_season": 0.0} if season == "N" else {})
