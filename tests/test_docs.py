"""Every block of code in the README and the manual runs, in page order, in an empty directory.

A block with a title is a file to write. `text` and `mermaid` blocks are only shown.
"""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from convoy.cli import main
from tests.support.experiments import RUN_SCRIPT_PATH, isolated_registry  # noqa: F401

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")

parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def check_server(arguments):
    pytest.importorskip("solara")
    command = [sys.executable, RUN_SCRIPT_PATH, *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            with build_opener(ProxyHandler({})).open(address, timeout=120) as response:
                assert b"<title>convoy</title>" in response.read()
        finally:
            server.kill()


def run_command(line):
    match shlex.split(line, comments=True):
        case ["pip", "install", *arguments]:  # `.ci/run` runs these, each in a new environment
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            extras = re.findall(r"(?<=[\[,])\w+", " ".join(arguments))
            assert set(extras) <= set(project["optional-dependencies"])
        case ["convoy", "serve", *arguments]:
            check_server(["serve", *arguments])
        case ["convoy", *arguments]:
            main(arguments)
        case arguments:
            assert not arguments, "expected a convoy or pip command"


@parametrize_pages
def test_page_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, title, code in BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(code)
        elif language == "python":
            exec(code, namespace)
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                run_command(line)
        else:
            assert language in ("text", "mermaid"), code


def list_anchors(page):
    prose = BLOCK.sub("", page.read_text())
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@parametrize_pages
def test_page_links_resolve(page):
    for path, anchor in LINK.findall(BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in list_anchors(target)


def test_readme_links_every_page():
    linked_pages = {ROOT / path for path, _ in LINK.findall(PAGES[0].read_text())}
    assert set(PAGES[1:]) <= linked_pages
