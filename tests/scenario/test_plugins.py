import pytest

import convoy
from convoy.scenario.plugins import load_entry_point_plugins
from convoy.scenario.registry import get_component_registry
from tests.support.experiments import PLUGIN_SOURCE, isolated_registry, write_text_file  # noqa: F401


@pytest.mark.parametrize("name", ["random.py", "ma stratégie.py", "convoy.py"])
def test_load_plugin_accepts_any_file_name_and_byte_order_mark(tmp_path, name):
    convoy.load_plugin(
        write_text_file(tmp_path / name, "\ufeff" + PLUGIN_SOURCE.replace("\n", "\r\n"))
    )
    assert not get_component_registry()["negotiator accept"]["noisy-threshold"].is_builtin()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\nimport no_such_module", "plugin.py, line 2: ModuleNotFoundError"),
        ("x = 1\nclass :", r"SyntaxError.*line 2"),
        ("raise SystemExit(0)", "line 1: SystemExit"),
        (PLUGIN_SOURCE.replace('"noisy-threshold"', '"next"'), "'next' is a built-in"),
    ],
)
def test_load_plugin_reports_error_with_line_number(tmp_path, text, message):
    with pytest.raises(convoy.InputError, match=message):
        convoy.load_plugin(write_text_file(tmp_path / "plugin.py", text))


def test_load_plugin_rejects_duplicate_strategy_name(tmp_path):
    convoy.load_plugin(write_text_file(tmp_path / "first.py", PLUGIN_SOURCE))
    with pytest.raises(convoy.InputError, match=r"first\.py also has .* 'noisy-threshold'; rename"):
        convoy.load_plugin(write_text_file(tmp_path / "second.py", PLUGIN_SOURCE))


def test_load_entry_point_plugins_registers_strategies(tmp_path, monkeypatch):
    write_text_file(tmp_path / "acceptor_package.py", PLUGIN_SOURCE)
    (metadata_directory := tmp_path / "acceptor_package-1.dist-info").mkdir()
    write_text_file(metadata_directory / "METADATA", "Name: acceptor-package\nVersion: 1\n")
    write_text_file(
        metadata_directory / "entry_points.txt",
        "[convoy.strategies]\nacceptor = acceptor_package\n",
    )
    monkeypatch.syspath_prepend(tmp_path)
    load_entry_point_plugins.__wrapped__()
    assert (
        get_component_registry()["negotiator accept"]["noisy-threshold"].__module__
        == "acceptor_package"
    )
