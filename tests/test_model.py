"""One model for both games."""

import gc
import tomllib
import weakref

import mesa
import pandas as pd

import convoy
from convoy.model import ConvoyModel


def test_mixed_model_rows_equal_separate_model_rows(shared):
    document = tomllib.loads((shared / "examples/mixed.toml").read_text())
    model = ConvoyModel(convoy.load_scenario(document))
    assert [type(agent).__name__ for agent in model.agents] == ["Traveller"] * 2 + [
        "Negotiator"
    ] * 2
    assert all(isinstance(agent, mesa.Agent) for agent in model.agents)
    all_rows = convoy.run(document)
    assert len(all_rows) == 80
    for kind, excluded_keys in (
        ("traveller", ("domain", "negotiators")),
        ("negotiator", ("map", "travellers")),
    ):
        separate_rows = convoy.run(
            {key: value for key, value in document.items() if key not in excluded_keys}
        )
        mixed_rows = all_rows[all_rows.kind == kind].reset_index(drop=True)
        pd.testing.assert_frame_equal(
            mixed_rows, separate_rows, check_exact=True, check_dtype=False
        )


def test_finished_model_is_garbage_collected():
    model = ConvoyModel(convoy.load_scenario("forest"), record_events=False, step_to_arrival=False)
    model.run_model()
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None
