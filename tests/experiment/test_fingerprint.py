import subprocess
import sys

import pytest

from convoy.experiment.fingerprint import Fingerprint

NOTEBOOK_SOURCE = """
import functools, math
lazy from statistics import fmean
import numpy as np
import convoy

WEIGHTS = np.array([1.0, 2.0])
NAMES = {"x", "y", "z"}
UNUSED = 1

@functools.cache
def scale_value(value, divisor=3):
    return math.sqrt(value) / fmean([divisor])

class Base(convoy.NegotiatorAccept):
    def start(self, me):
        super().start(me)
        self.offer_count = 0

class NotebookAcceptor(Base):
    threshold: float = convoy.parameter(0.5, check=lambda value: value * 1)

    @property
    def tolerance(self):
        return 0.01

    def accepts(self, me, offer):
        score = [scale_value(offer) * weight for weight in WEIGHTS][0]
        return score > self.threshold and "x" in NAMES
"""


def compute_fingerprint(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return Fingerprint(namespace["NotebookAcceptor"]).hash


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2.0", "2.5"),
        ('"z"', '"w"'),
        ("divisor=3", "divisor=4"),
        ("sqrt", "log"),
        ("import fmean", "import median as fmean"),
        ("offer_count = 0", "offer_count = 1"),
        ("0.5", "0.6"),
        ("* 1", "* 2"),
        ("0.01", "0.02"),
        ("> self", "< self"),
    ],
)
def test_fingerprint_changes_with_referenced_code_and_values(old, new):
    assert compute_fingerprint(NOTEBOOK_SOURCE.replace(old, new)) != compute_fingerprint(
        NOTEBOOK_SOURCE
    )


def test_fingerprint_ignores_unreferenced_code():
    assert compute_fingerprint(
        "\n# a note\n" + NOTEBOOK_SOURCE.replace("UNUSED = 1", "UNUSED = 2")
    ) == compute_fingerprint(NOTEBOOK_SOURCE)


def test_fingerprint_ignores_lazy_import_and_annotation_caches():
    assert compute_fingerprint(
        NOTEBOOK_SOURCE + "fmean([1]); NotebookAcceptor.__annotations__"
    ) == compute_fingerprint(NOTEBOOK_SOURCE)


def test_fingerprint_is_stable_across_processes():
    print_statement = "from convoy.experiment.fingerprint import Fingerprint\n"
    print_statement += "print(Fingerprint(NotebookAcceptor).hash)"
    process = subprocess.run(
        [sys.executable, "-c", NOTEBOOK_SOURCE + print_statement], capture_output=True, text=True
    )
    assert process.stdout.strip() == compute_fingerprint(NOTEBOOK_SOURCE), process.stderr
