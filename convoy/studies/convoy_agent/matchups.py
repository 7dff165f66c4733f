"""Players, opponents and matchups of the convoy agent study."""

from collections.abc import Mapping
from typing import Final, NamedTuple

import pandas as pd

from convoy.studies.convoy.paired_trips import (
    REFERENCE_OPPONENT,
    PairedTripRunner,
    TravellerConfig,
    TravellerPair,
    make_mcs_config,
    make_traveller_config,
)

CONVOY_AGENT_LABEL, PF_LABEL = "convoy agent", "PF"
INITIATOR_ROLE, RESPONDER_ROLE = "opens", "answers"
#: Opponent label for a matchup between two copies of the player.
SELF_PLAY: Final = "itself"

AGENT_COMPONENTS: Final = {
    "offers": "foresight",
    "accept": "optimal-stopping",
    "optimism": "adaptive",
}
BASELINES: Final[dict[str, TravellerConfig]] = {
    "full information (clairvoyant)": {"offers": "full-information"},
    PF_LABEL: {"offers": "pf"},
    "UC": {"offers": "uc"},
    "ET": {"offers": "et"},
    "MCS": {"offers": make_mcs_config()},
}


def format_addition_label(component: str) -> str:
    return f"PF with {component}"


def format_removal_label(component: str) -> str:
    return f"agent without {component}"


#: `accept` is explicit, because `foresight` would change its default.
_PF_COMPONENTS: Final = {**BASELINES[PF_LABEL], "accept": "selfishness"}
#: For each agent component: PF with only that component, and the agent without it.
ABLATIONS: Final[dict[str, TravellerConfig]] = {
    **{
        format_addition_label(component): {**_PF_COMPONENTS, key: component}
        for key, component in AGENT_COMPONENTS.items()
    },
    **{
        format_removal_label(component): {
            **_PF_COMPONENTS,
            **{
                retained_key: AGENT_COMPONENTS[retained_key]
                for retained_key in AGENT_COMPONENTS
                if retained_key != key
            },
        }
        for key, component in AGENT_COMPONENTS.items()
    },
}
PLAYER_CONFIGS: Final[dict[str, TravellerConfig]] = {
    CONVOY_AGENT_LABEL: {**AGENT_COMPONENTS, "selfishness": 0.0},
    **BASELINES,
    **ABLATIONS,
}

REFERENCE_OPPONENT_LABEL: Final = "MCS, pace 2, slack 20"
OPPONENTS: Final = {
    REFERENCE_OPPONENT_LABEL: REFERENCE_OPPONENT,
    "MCS, pace 2, slack 0": make_traveller_config(make_mcs_config(2, 0), 0.6, 1),
    "MCS, pace 6, slack 10": make_traveller_config(make_mcs_config(6, 10), 0.3, 0.5),
    "MCS, pace 1, slack 40": make_traveller_config(make_mcs_config(1, 40), 0.2, 0),
    "MCS, pace 4, slack 5, speed 1.25": make_traveller_config(make_mcs_config(4, 5), 0.4, 1, 1.25),
    "ET": make_traveller_config("et", 0.4, 0.5),
    "ET, speed 1.1": make_traveller_config("et", 0.6, 1, 1.1),
    "UC": make_traveller_config("uc", 0.4, 0.5),
    "UC, α 0.02, speed 0.9": make_traveller_config({"name": "uc", "concession": 0.02}, 0.6, 1, 0.9),
    "PF": make_traveller_config("pf", 0.4, 1),
    "PF, 500 particles": make_traveller_config({"name": "pf", "particles": 500}, 0.6, 0.5),
}


class Matchup(NamedTuple):
    player: str
    opponent: str = REFERENCE_OPPONENT_LABEL
    role: str = INITIATOR_ROLE

    def build_traveller_pair(self, parameters: TravellerConfig) -> TravellerPair:
        """`parameters` supplies λ and γ, unless `PLAYER_CONFIGS` sets them for the player."""
        player_config = {**parameters, **PLAYER_CONFIGS[self.player]}
        opponent_config = player_config if self.opponent == SELF_PLAY else OPPONENTS[self.opponent]
        return TravellerPair(player_config, opponent_config, self.role == INITIATOR_ROLE)


def list_matchups(player: str, role: str) -> list[Matchup]:
    return [Matchup(player, opponent, role) for opponent in OPPONENTS]


def run_traveller_matchups(
    runner: PairedTripRunner, parameters_by_matchup: Mapping[Matchup, TravellerConfig]
) -> pd.DataFrame:
    """Return the players' rows, labelled with the matchup, λ and γ.

    In self-play, the rows of both travellers are included.
    """
    pairs = [
        matchup.build_traveller_pair(parameters)
        for matchup, parameters in parameters_by_matchup.items()
    ]
    labels = pd.DataFrame(
        {
            **matchup._asdict(),
            "selfishness": pair.traveller_a["selfishness"],
            "optimism": pair.traveller_a["optimism"],
        }
        for matchup, pair in zip(parameters_by_matchup, pairs, strict=True)
    )
    rows = runner.run_pairs(pairs).join(labels)
    return rows[(rows["agent"] == "A") | (rows["opponent"] == SELF_PLAY)].reset_index(drop=True)
