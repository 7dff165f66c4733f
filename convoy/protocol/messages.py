"""Protocol messages, responses to offers, and the reasons for which a session ends."""

from enum import Enum, StrEnum
from typing import Any, Final, NamedTuple

lazy import numpy as np


class MessageKind(StrEnum):
    """The type of a message. A rejection has none: the counter-offer implies it."""

    OFFER = "offer"
    ACCEPT = "accept"
    QUIT = "quit"


class Message(NamedTuple):
    """A message from one participant of a session to the other."""

    kind: MessageKind
    #: Indices into the session's `participants`.
    sender: int
    recipient: int
    #: Counts the sender's messages in the session, from 1. Identifies duplicates.
    sequence_number: int
    #: The offer made or accepted. None for `QUIT`.
    offer: Any


class Response(Enum):
    """A participant's response to an offer."""

    ACCEPT = "accept"
    REJECT = "reject"
    WALK_AWAY = "walk away"


#: What an acceptance strategy returns to end the negotiation with no deal.
WALK_AWAY: Final = Response.WALK_AWAY

# Values of the result column `reason`.
ACCEPTED: Final = "accepted"
PARTNER_ACCEPTED: Final = "partner accepted"
PARTNER_QUIT: Final = "partner quit"
NO_OFFER: Final = "no offer left"
DEADLINE: Final = "deadline"
WALKED_AWAY: Final = "walked away"
RESPONSE_TIMEOUT: Final = "no answer"
LATE_ACCEPTANCE: Final = "acceptance came too late"


def parse_response(value: object) -> Response:
    """Convert the return value of an acceptor's `accepts` method to a `Response`.

    Raises:
        TypeError: If `value` is neither a boolean (Python's or NumPy's) nor `WALK_AWAY`.
    """
    if value is WALK_AWAY:
        return WALK_AWAY
    if type(value) is bool or isinstance(value, np.bool_):
        return Response.ACCEPT if value else Response.REJECT
    raise TypeError(f"accepts returned {value!r}; expected True, False or convoy.WALK_AWAY")
