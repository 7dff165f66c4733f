"""The offer that travellers exchange."""

from typing import NamedTuple

from convoy.settings.games import Point


class Offer(NamedTuple):
    """The points and times at which a convoy forms and splits: the paper's (L_m, t_m, L_s, t_s).

    Args:
        join: The point where the convoy forms.
        join_time: The time at which the convoy leaves `join`.
        split: The point where the convoy splits.
        split_time: The time at which the convoy reaches `split`.
        made: The creation time, set by the sending traveller.
        accept_by: The latest acceptance time, set by the sending traveller.
    """

    join: Point
    join_time: float
    split: Point
    split_time: float
    made: float = 0.0
    accept_by: float = 0.0
