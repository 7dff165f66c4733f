"""Loads the paper's six scenarios (Table 1) from ANAC files, or generates substitutes."""

from pathlib import Path
from typing import Any, NamedTuple

from convoy.scenario.loader import load_scenario
from convoy.settings.domain import Profile
from convoy.settings.errors import InputError

ENGLAND_ZIMBABWE = "England–Zimbabwe"


class AnacDomainSpec(NamedTuple):
    #: Space-separated file stems of the domain and the two profiles.
    file_stems: str
    #: The values printed in Table 1.
    published_size: int
    published_opposition: str
    #: The parameters of the generated substitute.
    size: int
    opposition: float


ANAC_DOMAIN_SPECS = {
    "ADG": AnacDomainSpec("adg adg_deal2 adg_deal", 15625, "low", 15625, 0.1),
    "Amsterdam": AnacDomainSpec(
        "Amsterdam_domain Amsterdam_party2 Amsterdam_party1", 3024, "medium", 3024, 0.22
    ),
    ENGLAND_ZIMBABWE: AnacDomainSpec(
        "EnglandZimbabwe_domain Zimbabwe England", 527, "medium", 576, 0.28
    ),
    "Nice or Die": AnacDomainSpec("NiceOrDie NiceOrDie2 NiceOrDie1", 3, "high", 3, 0.99),
    "Itex–Cypress": AnacDomainSpec(
        "ItexvsCypress_domain ItexvsCypress_Cypress ItexvsCypress_Itex", 180, "high", 180, 0.43
    ),
    "Travel": AnacDomainSpec(
        "travel_domain travel_fanny travel_chox", 188160, "medium", 188160, 0.23
    ),
}


class AnacDomain(NamedTuple):
    #: One `[domain]` table per role assignment. The opponent has the first profile in each.
    domain_configs: tuple[dict[str, Any], dict[str, Any]]
    #: The opponent's and the agent's profiles in `domain_configs[0]`.
    profiles: tuple[Profile, Profile]
    is_original: bool


def load_anac_domains(genius_directory: Path | None) -> dict[str, AnacDomain]:
    if genius_directory is not None and not genius_directory.is_dir():
        raise InputError(f"--genius: directory '{genius_directory}' does not exist; check the path")
    files = sorted(genius_directory.rglob("*.[xX][mM][lL]")) if genius_directory else []
    domains = {}
    for name, spec in ANAC_DOMAIN_SPECS.items():
        domain_configs = (
            _make_generated_configs(spec)
            if genius_directory is None
            else _find_domain_files(name, spec, files, genius_directory)
        )
        document = {"domain": domain_configs[0], "negotiators": {"opponent": {}, "agent": {}}}
        game = load_scenario(document, origin=name).points[0].negotiation_game
        assert game is not None
        opponent, agent = game.negotiators
        domains[name] = AnacDomain(
            domain_configs, (opponent.profile, agent.profile), genius_directory is not None
        )
    return domains


def _make_generated_configs(spec: AnacDomainSpec) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return two generated domains. Seed 1 substitutes for the swapped role assignment."""
    parameters = {"size": spec.size, "opposition": spec.opposition}
    return {"generate": parameters | {"seed": 0}}, {"generate": parameters | {"seed": 1}}


def _find_domain_files(
    name: str, spec: AnacDomainSpec, files: list[Path], genius_directory: Path
) -> tuple[dict[str, Any], dict[str, Any]]:
    required_stems = spec.file_stems.casefold().split()
    files_by_directory: dict[Path, dict[str, str]] = {}
    for file in files:
        files_by_directory.setdefault(file.parent, {})[file.stem.casefold()] = str(file)
    # Later competitions reuse these file names with different values, so prefer 2010 and 2011.
    for directory in sorted(
        files_by_directory, key=lambda path: "2010" not in str(path) and "2011" not in str(path)
    ):
        if all(stem in files_by_directory[directory] for stem in required_stems):
            domain, *profiles = (files_by_directory[directory][stem] for stem in required_stems)
            config = {"file": domain, "profiles": profiles}
            return config, config | {"profiles": profiles[::-1]}
    required_files = ", ".join(f"{stem}.xml" for stem in spec.file_stems.split())
    raise InputError(
        f"--genius: no directory in '{genius_directory}' has {name}'s files ({required_files}); "
        "pass a directory that contains both the ANAC 2010 and the ANAC 2011 scenarios"
    )
