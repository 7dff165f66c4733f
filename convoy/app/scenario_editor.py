"""The editable scenario behind the page's form, the scenario catalog, and export to TOML."""

import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from hashlib import sha256
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any

import tomli_w
from platformdirs import user_data_path

from convoy.experiment.components import get_component_name
from convoy.protocol.scheduler import GAME_ERRORS
from convoy.scenario.input_files import InputFiles
from convoy.scenario.loader import list_builtin_scenarios, load_scenario
from convoy.scenario.registry import (
    complete_component_config,
    get_component_registry,
    get_parameter_default,
    normalize_component_config,
)
from convoy.scenario.schema.negotiators import NegotiatorSchema
from convoy.scenario.schema.root import MAX_RUN_COUNT
from convoy.scenario.schema.traveller_defaults import ADAPTIVE_OPTIMISM
from convoy.scenario.schema.travellers import TravellerSchema, TurnBasis, compute_default_turn
from convoy.scenario.sweep import apply_dotted_keys
from convoy.scenario.tournament import assign_roles, generate_sweep_combinations
from convoy.scenario.validation import SchemaModel
from convoy.settings.components import Component, ComponentSpec, get_nested_roles
from convoy.settings.errors import InputError
from convoy.settings.scenario import Run, Scenario
lazy from convoy.experiment.storage.reader import Results

AGENT_SCHEMAS: dict[str, type[SchemaModel]] = {
    "travellers": TravellerSchema,
    "negotiators": NegotiatorSchema,
}
#: The key path of the form field for the repeat index, which is not a scenario key.
REPEAT_KEY_PATH = ("repeat",)
#: The length of a strategy's key path, such as travellers.A.offers.
STRATEGY_KEY_DEPTH = 3
DEFAULT_SCENARIO_NAME = "forest"
#: The (table, key) pairs whose values are file paths.
INPUT_FILE_KEYS = (("map", "file"), ("domain", "file"), ("domain", "profiles"))


@dataclass(frozen=True)
class EditableScenario:
    """The settings of one run. They are not validated until `build_run` is called."""

    scenario: Scenario
    #: The scenario file, or None for a stored run.
    path: Path | None
    #: The index of the sweep point that `document` was created from.
    point_index: int
    #: The scenario document of that sweep point, with all edits applied.
    document: dict[str, Any] = field(repr=False)
    repeat: Any = 0

    @classmethod
    def from_scenario(
        cls, scenario: Scenario, path: Path | None, point_index: int = 0, repeat: Any = 0
    ) -> EditableScenario:
        document = _replace_classes_with_names(dict(scenario.document))
        sweep_values = next(islice(generate_sweep_combinations(document), point_index, None))
        document.pop("sweep", None)
        with assign_roles(apply_dotted_keys(document, sweep_values)) as point_document:
            document = {key: value for key, value in point_document.items() if key != "tournament"}
        settings = scenario.points[point_index].spatial_game
        # Without its sweep, the document would derive the default turn from this point's values.
        if settings and settings.turn != compute_default_turn(settings.travellers, TurnBasis()):
            document["turn"] = settings.turn
        return cls(scenario, path, point_index, document, repeat)

    def select_sweep_point(self, point_index: int) -> EditableScenario:
        return EditableScenario.from_scenario(self.scenario, self.path, point_index, self.repeat)

    def get_resolved_values(self, kind: str, agent_name: str) -> dict[str, Any]:
        """Return the values whose defaults depend on the agent's other keys."""
        if kind != "travellers" or not isinstance(self.run_or_error, Run):
            return {}
        assert self.run_or_error.point.spatial_game is not None
        travellers = self.run_or_error.point.spatial_game.travellers
        settings = next(traveller for traveller in travellers if traveller.name == agent_name)
        optimism = (
            ADAPTIVE_OPTIMISM if settings.move.name == ADAPTIVE_OPTIMISM else settings.optimism
        )
        return {"selfishness": settings.selfishness, "optimism": optimism}

    def get_strategy_settings(
        self, kind: str, agent_name: str, key: str, *nested_keys: str
    ) -> dict[str, Any]:
        """Return the name and the parameters of the component at that key path."""
        config = self.document[kind][agent_name].get(key)
        # The default may depend on the agent's other keys, so it is read from the validated run.
        if config is None and isinstance(self.run_or_error, Run):
            point = self.run_or_error.point
            game_settings = point.spatial_game if kind == "travellers" else point.negotiation_game
            agents = getattr(game_settings, kind)
            spec = next(getattr(agent, key) for agent in agents if agent.name == agent_name)
            config = spec
        table = _build_component_table(config, AGENT_SCHEMAS[kind].model_fields[key].default)
        role = get_strategy_roles(kind)[key]
        for nested_key in nested_keys:
            component_class = get_component_registry()[role][table["name"]]
            default = get_parameter_default(component_class, nested_key)
            table = _build_component_table(table.get(nested_key), default)
            role = get_nested_roles(component_class)[nested_key]
        return table

    def replace_value(self, key_path: Sequence[str], value: Any) -> EditableScenario:
        """Return a copy with `value` at `key_path`. None restores the default."""
        if key_path == REPEAT_KEY_PATH:
            return replace(self, repeat=0 if value is None else value)
        *table_path, leaf_key = key_path
        if len(table_path) >= STRATEGY_KEY_DEPTH:
            # A change of strategy discards the previous strategy's parameters.
            table = {} if leaf_key == "name" else self.get_strategy_settings(*table_path)
        else:
            table = reduce(lambda parent, key: parent.get(key, {}), table_path, self.document)
        table = {key: item for key, item in (table | {leaf_key: value}).items() if item is not None}
        if table_path:
            return self.replace_value(table_path, table or (None if leaf_key == "name" else {}))
        return replace(self, document=table)

    @cached_property
    def run_or_error(self) -> Run | str:
        """The result of `build_run`, or its error message."""
        try:
            return self.build_run()
        except InputError as error:
            return str(error)
        except GAME_ERRORS as error:  # a plugin's parameter validation may raise any exception
            return repr(error)

    def build_run(self) -> Run:
        if type(self.repeat) is not int or not 0 <= self.repeat < MAX_RUN_COUNT:
            raise InputError(
                f"repeat: expected an integer from 0 to {MAX_RUN_COUNT - 1:,}, got {self.repeat!r}"
            )
        origin = self.path.name if self.path else self.scenario.origin
        scenario = load_scenario(self.document, inputs=self.scenario.inputs, origin=origin)
        return Run(scenario.points[0], self.repeat)


def get_strategy_roles(kind: str) -> dict[str, str]:
    """Return the component role of each strategy key in the agent schema of `kind`."""
    roles = {key: f"{kind.removesuffix('s')} {key}" for key in AGENT_SCHEMAS[kind].model_fields}
    return {key: role for key, role in roles.items() if role in get_component_registry()}


def _build_component_table(config: Any, default: Any) -> dict[str, Any]:
    """Return the lower-case `name` and the parameters. `name` is None for an absent component."""
    config = _replace_classes_with_names(config or default or {"name": None})
    table = complete_component_config(config, _replace_classes_with_names(default))
    return {**table, "name": table["name"] and table["name"].strip().casefold()}


def _replace_classes_with_names(value: Any) -> Any:
    """Replace component classes recursively, because form fields and TOML support only names."""
    if isinstance(value, ComponentSpec):
        value = {"name": value.name, **dict(value.parameters)}
    elif isinstance(value, Component):
        value = normalize_component_config(value)
    if isinstance(value, dict):
        return {key: _replace_classes_with_names(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_replace_classes_with_names, value))
    return get_component_name(value) if isinstance(value, type) else value


ScenarioCatalog = dict[str, Callable[[], EditableScenario]]


def build_scenario_catalog(
    source: Path | None = None, run_id: str | None = None
) -> ScenarioCatalog:
    """Return a loader per option of the scenario selector, with the initial scenario first.

    A file's loader reads the file again on each call.
    """
    builtin_catalog: ScenarioCatalog = {
        name: partial(_load_scenario_file, path) for name, path in list_builtin_scenarios().items()
    }
    if run_id is not None:
        if source is None:
            raise InputError(
                f"--run {run_id} requires a results directory: convoy serve DIR --run {run_id}"
            )
        stored_scenario = _load_stored_run(source, run_id)
        return {f"stored run {run_id}": lambda: stored_scenario} | builtin_catalog
    name = DEFAULT_SCENARIO_NAME if source is None else str(source).casefold()
    if source is None or (name in builtin_catalog and not source.is_file()):
        return {name: builtin_catalog[name]} | builtin_catalog
    if source.is_dir():
        raise InputError(f"{source} is a directory; add --run ID to open one of its stored runs")
    return {f"{source.name} (your file)": partial(_load_scenario_file, source)} | builtin_catalog


def _load_scenario_file(path: Path) -> EditableScenario:
    return EditableScenario.from_scenario(load_scenario(path), path)


def _load_stored_run(results_directory: Path, run_id: str) -> EditableScenario:
    results = Results(results_directory)
    run = results.run(run_id)
    point_index = list(results.manifest.points).index(run.point.id)
    return EditableScenario.from_scenario(results.scenario, None, point_index, run.repeat)


def export_scenario_toml(editable: EditableScenario) -> str:
    """Return `editable` as a scenario file with absolute input paths."""
    for table, key in INPUT_FILE_KEYS:
        if file_names := editable.document.get(table, {}).get(key):
            editable = editable.replace_value((table, key), _locate_file(editable, file_names))
    # A scenario file cannot select a single repeat, so it includes repeats 0 to `editable.repeat`.
    document = {**editable.document, "repeats": editable.repeat + 1}
    header = f"# The visual server displayed repeat {editable.repeat}, the last repeat.\n"
    return header + tomli_w.dumps(document)


def _locate_file(editable: EditableScenario, file_name: Any) -> Any:
    """Return the absolute path of a file that, with its sidecars, has the loaded content.

    If the original has changed or is missing, write a copy to the user data directory.
    """
    if isinstance(file_name, list):
        return [_locate_file(editable, item) for item in file_name]
    loaded_file = InputFiles(Path(), editable.scenario.inputs).read_map(file_name)
    relative_path = PureWindowsPath(file_name)  # accepts both path separators
    if editable.path is not None:
        with suppress(InputError):
            if InputFiles(editable.path.parent).read_map(file_name) == loaded_file:
                original_path = editable.path.parent / relative_path.as_posix()
                # Resolve only the directory: a symbolic link's sidecars are next to the link.
                return str(original_path.parent.resolve() / original_path.name)
    digest = sha256(pickle.dumps(loaded_file)).hexdigest()[:16]
    copy_path: Path = user_data_path("convoy") / "inputs" / digest / relative_path.name
    copy_path.parent.mkdir(parents=True, exist_ok=True)
    copy_path.write_bytes(loaded_file.data)
    for suffix, data in loaded_file.sidecars:
        copy_path.with_suffix(suffix).write_bytes(data)
    return str(copy_path)
