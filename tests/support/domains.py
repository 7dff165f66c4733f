"""A small domain in the GENIUS and GeniusWeb formats, and helpers for scripted negotiations."""

import json

import convoy

GENIUS_DOMAIN_XML = """\
<negotiation_template>
<utility_space number_of_issues="2">
<objective index="0" name="café" type="objective">
<issue index="1" name="drink" type="discrete">
<item index="1" value="tea"> </item>
<item index="2" value="café &amp; milk"> </item>
</issue>
<issue index="2" name="price" type="integer" lowerbound="2" upperbound="4"> </issue>
</objective>
</utility_space>
</negotiation_template>
"""
GENIUS_PROFILE_XML = """\
<utility_space>
<objective index="0" name="café" type="objective">
<issue index="1" name="drink" type="discrete">
<item index="1" value="tea" cost="9" evaluation="2"> </item>
<item index="2" value="café &amp; milk" evaluation="8"> </item>
</issue>
<issue index="2" name="price" type="integer" lowerbound="2" upperbound="4">
<evaluator ftype="linear" offset="1.0" slope="-0.5"> </evaluator>
</issue>
<weight index="1" value="0.4"> </weight>
<weight index="2" value="0.6"> </weight>
</objective>
<discount_factor value="0.9"> </discount_factor>
<reservation value="0.4"> </reservation>
</utility_space>
"""
EXPECTED_UTILITIES = [0.7, 0.4, 0.1, 1.0, 0.7, 0.4]

GENIUSWEB_DOMAIN = {
    "name": "café",
    "issuesValues": {
        "drink": {"values": ["tea", "café & milk"]},
        "price": {"range": {"low": 2, "high": 4, "step": 1}},
    },
}
GENIUSWEB_PROFILE_JSON = json.dumps(
    {
        "LinearAdditiveUtilitySpace": {
            "domain": GENIUSWEB_DOMAIN,
            "issueWeights": {"drink": 0.4, "price": 0.6},
            "issueUtilities": {
                "drink": {"discreteutils": {"valueUtilities": {"tea": 0.25, "café & milk": 1}}},
                "price": {
                    "numberutils": {
                        "lowValue": 2,
                        "lowUtility": 1,
                        "highValue": 4,
                        "highUtility": 0,
                    }
                },
            },
            "reservationBid": {"issuevalues": {"drink": "tea", "price": 3}},
        }
    },
    ensure_ascii=False,
)

#: Outcome k has utility k / 10 for the opener A, and 1 - k / 10 for B.
ZERO_SUM_DOMAIN = {"issues": {"x": {"range": [0, 10], "evaluations": {"A": [0, 1], "B": [1, 0]}}}}


def make_scripted_negotiator(*tenths):
    """Configure an opener that never accepts, and offers B the utilities `tenths` / 10."""

    class ScriptedOffers(convoy.NegotiatorOffers):
        def propose(self, me):
            return 10 - tenths[len(me.sent)] if len(me.sent) < len(tenths) else None

    return {"offers": ScriptedOffers, "accept": "never"}


def run_negotiation(negotiator_a, negotiator_b, rounds, domain=ZERO_SUM_DOMAIN):
    """Run one negotiation to completion, and return both agents."""
    document = {
        "rounds": rounds,
        "domain": domain,
        "negotiators": {"A": negotiator_a, "B": negotiator_b},
    }
    model = convoy.ConvoyModel(convoy.load_scenario(document))
    model.run_model()
    assert model.negotiation_games[0].error is None, model.negotiation_games[0].error
    return model.negotiation_games[0].agents
