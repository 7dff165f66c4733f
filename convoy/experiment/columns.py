"""How the statistics interpret each result column."""

from typing import Final

#: The values of the column `outcome` in a run that finished, and in a run that failed.
FINISHED_OUTCOMES: Final = ("deal", "conflict", "missed")
ERROR_OUTCOME: Final = "error"

#: Every other column is ordered with the highest value first.
LOWER_IS_BETTER: Final = frozenset(
    {"pareto_distance", "nash_distance", "kalai_distance", "opposition"}
    | {"arrival", "solo_arrival", "detour", "join_time", "split_time", "offers", "negotiations"}
)

#: Each column that is null without a deal -> the `kind` of the rows that have the column.
DEAL_ONLY_COLUMNS: Final = dict.fromkeys(
    (
        "agreement",
        "agreement_values",
        "rational",
        "pareto_distance",
        "nash_distance",
        "kalai_distance",
    ),
    "negotiator",
) | dict.fromkeys(
    (
        *("partner_member", "baseline_rational", "pragmatic_rational"),
        *("join_x", "join_y", "join_time", "split_x", "split_y", "split_time"),
    ),
    "traveller",
)


def get_sign(column: str, higher_is_better: bool | None) -> int:
    """Return 1 if higher values of `column` are better, else -1. `None` selects the default."""
    if higher_is_better is None:
        higher_is_better = column not in LOWER_IS_BETTER
    return 1 if higher_is_better else -1
