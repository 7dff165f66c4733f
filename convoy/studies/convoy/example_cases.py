"""Figure 1: the effect of selfishness and optimism on one negotiation (section 7.1)."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Final

import pandas as pd

from convoy.model import ConvoyModel
from convoy.protocol.messages import ACCEPTED
from convoy.studies.claims import Claim, StudyArtifact, StudyResult
from convoy.studies.convoy.figures import create_case_figure
from convoy.studies.convoy.traced_runs import EXAMPLE_CASES, TracedRun, load_case_scenario, run_case

CLAIM_SOURCE: Final = "Figure 1"
ZERO_SLACK_OVERRIDES: Final = {f"travellers.{agent}.offers.slack": 0 for agent in "AB"}
#: A deal with a utility below this limit counts as only marginally better than conflict.
MARGINAL_UTILITY_LIMIT: Final = 0.25

RunsByCase = Mapping[str, TracedRun]


def add_results(result: StudyResult) -> None:
    cases = {name: run_case(name) for name in EXAMPLE_CASES}
    columns = ["outcome", "reason", "offers", "join_y", "join_time", "arrival", "utility"]
    table = pd.concat({name: case.rows[columns] for name, case in cases.items()}, names=["case"])
    caption = "The trajectories for four settings of A. B has λ = 0.6 and γ = 1, and both use MCS."
    result.artifacts.append(
        StudyArtifact("figure-1", caption, create_case_figure(cases), table.reset_index())
    )
    zero_slack_cases = {name: run_case(name, ZERO_SLACK_OVERRIDES) for name in EXAMPLE_CASES}
    result.claims += [
        _check_outcomes("Cases (a) and (d) end in a deal, and (b) and (c) in conflict", cases),
        _check_outcomes(
            "The outcomes are the same with the paper's meeting times (slack 0)", zero_slack_cases
        ),
        _check_identical_offer_points(cases),
        _check_symmetric_deal(),
        *_check_case_details(cases),
    ]


def _check_outcomes(claim: str, cases: RunsByCase) -> Claim:
    measured = ", ".join(f"({name}) {case.outcome_summary}" for name, case in cases.items())
    holds = all(
        case.rows["outcome"]["A"] == EXAMPLE_CASES[name].expected_outcome
        for name, case in cases.items()
    )
    return Claim(CLAIM_SOURCE, claim, measured, holds)


def _check_identical_offer_points(cases: RunsByCase) -> Claim:
    pairs = [
        pair
        for first, second in combinations(cases.values(), 2)
        for direction in ("sent", "received")
        for pair in zip(
            getattr(first.traveller_a.me, direction),
            getattr(second.traveller_a.me, direction),
            strict=False,
        )
    ]
    identical_count = sum(
        (first.join, first.split) == (second.join, second.split) for first, second in pairs
    )
    max_time_difference = max(abs(first.join_time - second.join_time) for first, second in pairs)
    measured = (
        f"in {identical_count} of {len(pairs)} comparisons; "
        f"meeting times differ by up to {max_time_difference:.1f}"
    )
    return Claim(
        CLAIM_SOURCE,
        "All four cases offer the same points",
        measured,
        identical_count == len(pairs),
    )


def _check_symmetric_deal() -> Claim:
    me = ConvoyModel(load_case_scenario("a")).spatial_games[0].agents[0].me
    utility = me.utility(me.offer(join=(200, 200), split=(400, 200)))
    claim = (
        "The symmetric deal is only marginally better than conflict "
        f"(utility under {MARGINAL_UTILITY_LIMIT})"
    )
    return Claim(CLAIM_SOURCE, claim, f"utility {utility:.2f}", utility < MARGINAL_UTILITY_LIMIT)


def _check_case_details(cases: RunsByCase) -> Iterator[Claim]:
    for name, verb, sign in (("a", "gain", 1), ("b", "lose", -1)):
        first, *_, last = cases[name].get_sent_offer_utilities("A")
        claim = f"In ({name}), A's offers {verb} utility as it moves"
        yield Claim(
            CLAIM_SOURCE, claim, f"from {first:.3f} to {last:.3f}", sign * (last - first) > 0
        )
    for name, bound, quit_reason in (("b", 0, "worse than conflict"), ("c", 0.8, "below its λ")):
        traveller_a = cases[name].traveller_a
        next_offer = traveller_a.bidder.propose(traveller_a.me)
        assert next_offer is not None, f"case ({name}): expected another MCS offer, got None"
        utility = traveller_a.me.utility(next_offer)
        claim = f"In ({name}), A quits because its next offer is {quit_reason}"
        yield Claim(CLAIM_SOURCE, claim, f"that offer's utility is {utility:.3f}", utility < bound)
    for name, delayed_agents, subject in (
        ("b", ["B"], "B arrives"),
        ("c", ["A", "B"], "both arrive"),
    ):
        delays = -cases[name].rows["saving"][delayed_agents]
        measured = ", ".join(f"{agent} by {delay:.1f}" for agent, delay in delays.items())
        claim = f"In ({name}), {subject} later than without negotiating"
        yield Claim(CLAIM_SOURCE, claim, measured, bool((delays > 0).all()))
    row = cases["d"].rows.to_dict("index")["A"]
    claim = "In (d), A accepts after a detour toward its solo route"
    measured = f"A {row['reason']}, with a detour of {row['detour']:.1f}"
    yield Claim(CLAIM_SOURCE, claim, measured, row["reason"] == ACCEPTED and row["detour"] > 0)
