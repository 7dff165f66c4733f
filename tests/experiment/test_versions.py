from importlib.metadata import version
from pathlib import Path

import convoy
from convoy.experiment.storage.manifest import Manifest
from convoy.experiment.versions import list_simulation_files
from tests.support.experiments import make_negotiation_document


def test_simulation_hash_covers_all_layers_below_experiment():
    root = Path(convoy.__file__).parent
    paths = [path.relative_to(root) for path in list_simulation_files()]
    layers = {path.parts[0] for path in paths}
    assert layers.isdisjoint({"experiment", "report", "studies", "app", "cli"})
    assert layers >= {
        *("__init__.py", "jit.py", "model.py", "settings", "protocol", "stopping", "terrain"),
        *("domain", "spatial", "bilateral", "formats", "scenario"),
    }
    assert any(path.suffix == ".npz" for path in paths)


def test_manifest_records_version_of_wrapped_distribution():
    namespace = {"wrapped_distribution": "pytest"}
    adapter_class = type("Adapter", (convoy.NegotiatorAccept,), namespace)
    scenario = convoy.load_scenario(make_negotiation_document(adapter_class))
    assert Manifest.from_scenario(scenario).versions["pytest"] == version("pytest")
