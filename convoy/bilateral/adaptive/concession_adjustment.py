"""Adjustment of the continuation value for a negotiator that concedes.

The network is trained only against opponents that neither react nor accept.
"""

import math

lazy from convoy.bilateral.state import NegotiatorState

#: The fraction of the attainable gain that concessions elicit, with unlimited remaining offers.
MAX_RECIPROCITY_FRACTION = 0.4
#: The number of remaining offers at which that fraction is halved.
HALF_SATURATION_OFFER_COUNT = 50


def adjust_for_own_concessions(me: NegotiatorState, continuation_value: float) -> float:
    """Raise `continuation_value` for reciprocity, and cap it at the next offer's utility.

    The opponent may reciprocate a concession, and may also accept the negotiator's next offer.
    """
    remaining_offers = me.remaining_offers
    remaining_time = remaining_offers / (me.rounds + 1)
    attainable_gain = (
        me.preferences.max_utility * me.discount**remaining_time
        - me.cost * remaining_offers
        - continuation_value
    )
    if attainable_gain > 0:
        continuation_value += (
            MAX_RECIPROCITY_FRACTION
            * attainable_gain
            * math.sqrt(remaining_time)
            * remaining_offers
            / (remaining_offers + HALF_SATURATION_OFFER_COUNT)
        )
    next_offer = me.next_offer()
    return min(
        continuation_value,
        me.reservation if next_offer is None else max(me.utilities[next_offer], me.reservation),
    )
