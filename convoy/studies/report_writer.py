"""Writes a study result to files and to the terminal."""

from pathlib import Path

import pandas as pd
from jinja2 import Environment
from rich.console import Console
from rich.table import Table
from rich.text import Text

from convoy.report.plots.style import save_figure
from convoy.report.text import escape_control_characters
from convoy.studies.claims import StudyResult

_CLAIM_HEADINGS = ("Source", "Claim", "Measurement", "Verdict")
_VERDICT_COLORS = {True: "green", False: "red", None: "dim"}


def write_study_report(result: StudyResult, output_directory: Path) -> Path:
    """Write the figures, the CSV tables and `report.html`, and return the report's path."""
    for artifact in result.artifacts:
        if artifact.figure is not None:
            save_figure(artifact.figure, output_directory / artifact.name)
        if artifact.table is not None:
            artifact.table.to_csv(output_directory / f"{artifact.name}.csv", index=False)
    rows = [(*claim[:3], claim.verdict) for claim in result.claims]
    claims = pd.DataFrame(rows, columns=["source", "claim", "measured", "verdict"])
    claims.to_csv(output_directory / "claims.csv", index=False)
    template_source = Path(__file__).with_name("study_report.html").read_text()
    html = (
        Environment(autoescape=True)
        .from_string(template_source)
        .render(vars(result), headings=_CLAIM_HEADINGS)
    )
    report_path = output_directory / "report.html"
    report_path.write_text(html)
    return report_path


def print_study_result(result: StudyResult) -> None:
    table = Table(*_CLAIM_HEADINGS, title=Text(result.title), show_lines=True)
    for claim in result.claims:
        verdict = Text(
            claim.verdict, _VERDICT_COLORS[None if claim.holds is None else bool(claim.holds)]
        )
        table.add_row(*(Text(escape_control_characters(cell)) for cell in claim[:3]), verdict)
    Console().print(table)
    for note in result.notes:
        print(escape_control_characters(note))
