"""The slow and lossy channel, for both games."""

import pandas as pd
import pytest

import convoy
from convoy.protocol.transcript import generate_transcript
from tests.support.spatial import (
    assert_spatial_invariants,
    load_spatial_scenario,
    run_and_select_agent,
    run_to_dataframe,
    run_until_settled,
)


def test_faultless_channel_gives_same_rows_as_no_channel():
    perfect = {"latency": 0, "jitter": 0, "loss": 0, "range": 1e6}
    pd.testing.assert_frame_equal(
        run_to_dataframe(load_spatial_scenario("radio", channel=perfect)),
        run_to_dataframe(load_spatial_scenario("radio")),
        check_exact=True,
    )


def test_latency_delays_response_by_whole_steps():
    game = run_until_settled(
        load_spatial_scenario("forest", channel={"latency": 1.2})
    ).spatial_games[0]
    assert [(event.step, line.split()[1]) for event, line in generate_transcript(game)][:4] == [
        (0, "offers"),
        (3, "rejects:"),
        (4, "offers"),
        (7, "rejects:"),
    ]


def test_optimism_affects_detour_under_latency():
    pessimist, optimist = (
        run_and_select_agent(
            "A", load_spatial_scenario("radio", {"optimism": optimism}, channel={"latency": 0.8})
        )
        for optimism in (0, 1)
    )
    is_conflict = (pessimist.outcome == "conflict") & (optimist.outcome == "conflict")
    assert pessimist.detour[is_conflict].mean() < optimist.detour[is_conflict].mean() / 2


def test_retransmission_preserves_deals_at_20_percent_loss():
    lossless, lossy = (
        run_to_dataframe(
            load_spatial_scenario("radio", repeats=1000, channel={"latency": 0.8, "loss": loss})
        )
        for loss in (0, 0.2)
    )
    assert (lossy.outcome == "deal").sum() >= 0.85 * (lossless.outcome == "deal").sum()
    assert lossy[lossy.outcome == "missed"].run.nunique() < 0.01 * 1000


def test_total_loss_times_out_both_travellers():
    model = run_until_settled(load_spatial_scenario("forest", channel={"loss": 1}))
    assert_spatial_invariants(model)
    assert list(model.results().reason) == ["no answer", "no answer"]


def test_lost_acceptance_binds_only_acceptor():
    model = run_until_settled(load_spatial_scenario("radio", repeats=300, channel={"loss": 0.9}))
    assert_spatial_invariants(model)
    missed = [traveller for traveller in model.agents if traveller.outcome == "missed"]
    assert missed
    for traveller in missed:
        remaining_length = traveller.me.map.route(
            traveller.deal.join, traveller.me.destination
        ).length
        assert traveller.arrival_time == pytest.approx(traveller.deal.join_time + remaining_length)
        assert traveller.partner.outcome == "conflict"


def test_negotiators_receive_each_offer_once_in_order():
    def run_scenario(channel):
        negotiators = {
            "a": {"offers": "linear", "accept": "next"},
            "b": {"offers": "random", "accept": "next"},
        }
        document = {
            "repeats": 50,
            "domain": {"pie": True},
            "negotiators": negotiators,
            "channel": channel,
        }
        return convoy.run(document)

    pd.testing.assert_frame_equal(
        run_scenario({"latency": 2, "jitter": 9, "loss": 0.4}), run_scenario({})
    )
