"""The evaluation scenarios as `[domain]` tables, each in both role assignments."""

from pathlib import Path
from typing import Any

import numpy as np

from convoy.settings.domain import Profile
from convoy.studies.stopping.anac_domains import load_anac_domains
from training.domain_sampling import sample_profiles

DomainTables = list[dict[str, Any]]

#: Each line has a directory, a domain and two profiles. The 2013 copies of 2011 scenarios are
#: excluded.
ADDITIONAL_ANAC_DOMAINS = """
2011/Camera camera_domain camera_buyer_utility camera_seller_utility
2011/Energy energy_domain energy_consumer energy_distributor
2011/Grocery Grocery_domain Grocery_domain_mary Grocery_domain_sam
2011/IS_BT_Acquisition IS_BT_Acquisition IS_BT_Acquisition_BT_prof IS_BT_Acquisition_IS_prof
2011/Laptop laptop_domain laptop_buyer_utility laptop_seller_utility
2013/Animal Animal Animal_util1 Animal_util2
2013/Coffee Coffee Coffee_util1 Coffee_util2
2013/DefensiveCharms DefensiveCharms DefensiveCharms_util1 DefensiveCharms_util2
2013/DogChoosing DogChoosing DogChoosing_util1 DogChoosing_util2
2013/Fifty2013 FiftyFifty2013_domain FiftyFifty2013_prof1 FiftyFifty2013_prof2
2013/HouseKeeping HouseKeeping-C-domain HouseKeeping-C-prof1 HouseKeeping-C-prof2
2013/Icecream Icecream Icecream_util1 Icecream_util2
2013/Kitchen Kitchen-domain Kitchen-husband Kitchen-wife
2013/Lunch Lunch Lunch_util1 Lunch_util2
2013/Outfit Outfit-B-domain Outfit-B-prof1 Outfit-B-prof2
2013/SmartPhone SmartPhone SmartPhone_util1 SmartPhone_util2
2013/Ultimatum Ultimatum Ultimatum_util1 Ultimatum_util2
2013/Wholesaler Wholesaler-domain Wholesaler-prof1 Wholesaler-prof2
2013/planes planes_domain plane_buyer_utility plane_seller_utility
2015/group10-building_construction building_construction building_construction_util11 \
    building_construction_util12
2015/group2-new_sporthal New_sporthal New_sporthal_util1 New_sporthal_util2
2015/group7-movie movie movie-profile1 movie-profile2
2015/group9-vacation Vacation Vacation_util2 Vacation_util3
"""


def load_paper_domains(genius_directory: Path, max_outcome_count: float = np.inf) -> DomainTables:
    anac_domains = [
        anac_domain
        for anac_domain in load_anac_domains(genius_directory).values()
        if anac_domain.profiles[0].domain.size <= max_outcome_count
    ]
    return [
        domain_config
        for anac_domain in anac_domains
        for domain_config in anac_domain.domain_configs
    ]


def list_additional_domains(genius_directory: Path) -> DomainTables:
    domains = []
    for directory, *stems in map(str.split, ADDITIONAL_ANAC_DOMAINS.strip().splitlines()):
        domain_path, *profile_paths = (
            str(genius_directory / directory / f"{stem}.xml") for stem in stems
        )
        domains += [{"file": domain_path, "profiles": profile_paths[::step]} for step in (1, -1)]
    return domains


def generate_evaluation_domains(domain_count: int) -> DomainTables:
    """Sample domains from the training distribution, with a seed that training does not use."""
    rng = np.random.default_rng([0, 2])
    return [_build_domain_table(*sample_profiles(rng)) for _ in range(domain_count)]


def _build_domain_table(opponent: Profile, agent: Profile) -> dict[str, Any]:
    issues = {}
    for issue_index, packed_scores in enumerate(
        zip(opponent.packed_scores, agent.packed_scores, strict=True)
    ):
        scores = dict(zip(("opponent", "agent"), map(np.frombuffer, packed_scores), strict=True))
        issues[f"issue {issue_index}"] = {
            "range": [1, len(scores["agent"])],
            "weights": {role: float(values.max()) for role, values in scores.items()},
            "evaluations": {role: values.tolist() for role, values in scores.items()},
        }
    return {"issues": issues}
