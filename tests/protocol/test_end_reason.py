"""`me.end_reason` in both games."""

import pytest

import convoy


class ReasonRecorder:
    def start(self, me):
        self.reasons = [me.end_reason]

    def end(self, me, deal):
        self.reasons.append(me.end_reason)


class NegotiatorRecorder(ReasonRecorder, convoy.NegotiatorAccept):
    def accepts(self, me, offer):
        return False


class TravellerRecorder(ReasonRecorder, convoy.TravellerAccept):
    def accepts(self, me, offer):
        return convoy.WALK_AWAY


@pytest.mark.parametrize(
    ("opponent_accept", "expected"), [("never", "deadline"), ("time", "partner accepted")]
)
def test_negotiator_reads_why_its_negotiation_ended(opponent_accept, expected):
    negotiators = {
        "A": {"offers": "linear", "accept": NegotiatorRecorder},
        "B": {"offers": "linear", "accept": opponent_accept},
    }
    document = {"rounds": 3, "domain": {"pie": True}, "negotiators": negotiators}
    model = convoy.ConvoyModel(convoy.load_scenario(document))
    model.run_model()
    assert model.negotiation_games[0].agents[0].acceptor.reasons == [None, expected]


def test_traveller_reads_why_its_negotiation_ended():
    overrides = {"sweep": {}, "travellers.B.accept": TravellerRecorder}
    model = convoy.ConvoyModel(convoy.load_scenario("forest", overrides))
    model.run_model()
    components = model.spatial_games[0].agents[1].components
    (recorder,) = (item for item in components if isinstance(item, TravellerRecorder))
    assert recorder.reasons == [None, "walked away"]
