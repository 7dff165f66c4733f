"""Study options and results, and verdicts on claims from confidence intervals.

A study is a package with a function `run_study(options: StudyOptions) -> StudyResult`.
"""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from convoy.settings.errors import InputError

MAX_EFFORT = 100


@dataclass(frozen=True)
class StudyOptions:
    workers: int | None = 1
    #: Multiplier for every repeat count.
    effort: float = 1.0
    #: Directory that is searched recursively for the ANAC domain files.
    genius_directory: Path | None = None
    include_finalists: bool = True

    def __post_init__(self) -> None:
        if not 0 < self.effort <= MAX_EFFORT:
            raise InputError(
                f"--effort {self.effort:g}: must be greater than 0 and at most {MAX_EFFORT}"
            )

    def scale_repeats(self, default_repeats: int) -> int:
        """Return `default_repeats * effort`, and at least the 2 that an interval requires."""
        return max(2, round(default_repeats * self.effort))


class Claim(NamedTuple):
    #: Location of the claim in the paper, such as "Figure 3".
    source: str
    claim: str
    measured: str
    #: Computed from the measurement. None if the claim is untested or undecided.
    holds: bool | None
    #: True if the confidence interval is too wide for a verdict. `holds` is then None.
    undecided: bool = False

    @property
    def verdict(self) -> str:
        if self.holds is None:
            return "undecided" if self.undecided else "not tested"
        return "holds" if self.holds else "does not hold"


class StudyArtifact(NamedTuple):
    """A figure, a data table, or both."""

    #: Stem of the output file names, such as "figure-3".
    name: str
    caption: str
    figure: Figure | None = None
    table: pd.DataFrame | None = None


@dataclass
class StudyResult:
    title: str
    #: Caveats on the results, such as omitted experiments.
    notes: list[str] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    artifacts: list[StudyArtifact] = field(default_factory=list)


#: No strategy's defaults were tuned on this seed.
EVALUATION_SEED: Final = 2001
CONFIDENCE_INTERVAL_NOTE: Final = (
    "Brackets show 95% intervals, paired by trip for differences. A claim is undecided when its "
    "interval contains its bound; a larger --effort narrows the intervals."
)


def format_estimate(row: pd.Series[Any], format_spec: str = ".3f") -> str:
    """Format a row of `means`, `rates` or `differences` as "value (low to high)"."""
    value, sign = (row["difference"], "+") if "difference" in row else (row["mean"], "")
    if math.isnan(row["low"]):
        return f"{value:{sign}z{format_spec}}"
    return "{} ({} to {})".format(
        *(f"{number:{sign}z{format_spec}}" for number in (value, row["low"], row["high"]))
    )


def evaluate_claim(
    source: str,
    claim: str,
    measured: str,
    table: pd.DataFrame,
    lower_bound: float = -math.inf,
    upper_bound: float = math.inf,
) -> Claim:
    """Return a claim whose verdict compares the intervals in `table` with the bounds.

    The claim holds if every interval is within the bounds, and fails if any interval is entirely
    outside them. Otherwise it is undecided. A NaN interval is neither within nor outside.
    """
    if ((table["high"] < lower_bound) | (table["low"] > upper_bound)).any():
        return Claim(source, claim, measured, False)
    if len(table) and ((table["low"] >= lower_bound) & (table["high"] <= upper_bound)).all():
        return Claim(source, claim, measured, True)
    return Claim(source, claim, measured, None, undecided=True)
