"""MiCRO's offers and acceptance, on a domain where outcome k has utility 1 - k / 10 for B."""

import pytest

from tests.support.domains import make_scripted_negotiator, run_negotiation

MICRO = {"offers": "micro", "accept": "micro"}


def test_micro_concedes_once_per_distinct_offer():
    _, agent = run_negotiation(make_scripted_negotiator(0, *[0] * 30, 1, 0, 2), MICRO, 34)
    sent = agent.me.sent
    assert sent[:2] == [0, 1]
    assert set(sent[2:31]) == {0, 1}
    assert (sent[31], sent[33]) == (2, 3)
    assert sent[32] <= 2


def test_micro_agrees_with_itself_at_the_midpoint():
    opener, responder = run_negotiation(MICRO, MICRO, 20)
    assert opener.me.sent == [10, 9, 8, 7, 6, 5]
    assert responder.me.sent == [0, 1, 2, 3, 4]
    assert (responder.deal, responder.reason) == (5, "accepted")


@pytest.mark.parametrize(("tenths", "expected_deal"), [(7, 3), (6, None)])
def test_micro_never_concedes_below_its_reservation_value(tenths, expected_deal):
    opponent = make_scripted_negotiator(0, 1, 2, 3, 4, 5, tenths)
    _, agent = run_negotiation(opponent, MICRO | {"reservation": 0.7}, 7)
    assert max(agent.me.sent) == 3
    assert agent.deal == expected_deal
