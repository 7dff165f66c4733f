"""Writes report.html, its figure files and its table files, without executing any strategy."""

import os
from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Any, Final, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from convoy.experiment.storage.reader import Results
from convoy.report.aggregation import (
    NEGOTIATOR_KIND,
    TRAVELLER_KIND,
    AgentKindSummary,
    ResultAggregator,
)
from convoy.report.crowd import PooledSummary, pool_travellers
from convoy.report.example_figures import EXAMPLE_FIGURE_NAMES, find_example_figure
from convoy.report.latex import write_latex_table
from convoy.report.output_paths import (
    FIGURES_DIRECTORY,
    REPORT_FILENAME,
    TABLES_DIRECTORY,
    open_output_directory,
    remove_figure,
)
from convoy.report.plots.style import apply_plot_style, save_figure
from convoy.report.plots.sweep import CHART_NAMES, create_sweep_charts
from convoy.report.summary_tables import (
    build_detail_tables,
    build_footnotes,
    build_primary_tables,
    build_summary_table,
    is_tournament,
)
from convoy.report.table_format import ReportTable
from convoy.settings.components import format_value
from convoy.settings.errors import InputError

MAX_TABLE_ROW_COUNT: Final = 200
MAX_SETTING_LENGTH: Final = 400
_EXAMPLE_CAPTIONS: Final = {
    TRAVELLER_KIND: "The paths in the first finished repeat, regardless of its outcome.",
    NEGOTIATOR_KIND: "The offers in the first finished repeat, regardless of its outcome.",
}


class EmbeddedImage(NamedTuple):
    name: str
    caption: str
    png_base64: str

    @classmethod
    def from_file(cls, path: Path, caption: str) -> EmbeddedImage:
        return cls(path.stem, caption, b64encode(path.read_bytes()).decode())


class ReportSection(NamedTuple):
    title: str
    charts: list[EmbeddedImage]
    tables: list[ReportTable]
    example_figure: EmbeddedImage | None
    #: The number of tables that precede the charts.
    leading_table_count: int


def write_report(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    self_play: bool = True,
    optimum: bool = False,
) -> Path:
    """Write report.html, `figures/` and `tables/` from stored results.

    The experiment may be unfinished. No strategy is executed, so no plugin is required.

    Args:
        folder: The results directory.
        out: The output directory, which is created if necessary. By default, `folder`.
        self_play: Whether a tournament's ranking counts the runs in which an entrant meets itself.
        optimum: Whether to compute the central optimum, and report the travellers' share of it.

    Returns:
        The path of report.html.

    Raises:
        InputError: `folder` is not a readable results directory or has no runs, or `out` is not
            writable or contains the report of a different results directory, or `optimum` is set
            and the scenario has no travellers or exceeds a limit of `compute_optimum`.
    """
    return write_html_report(
        ResultAggregator(Results(folder), self_play, optimum=optimum), Path(out or folder)
    )


def write_html_report(aggregator: ResultAggregator, output_directory: Path) -> Path:
    results = aggregator.results
    results_path_hash = sha256(os.fsencode(results.directory.resolve())).hexdigest()
    report_path = output_directory / REPORT_FILENAME
    with open_output_directory(output_directory):
        _check_report_overwrite(output_directory, results, results_path_hash)
        _remove_stale_charts(output_directory)
        (output_directory / TABLES_DIRECTORY).mkdir(exist_ok=True)
        sections = [
            _write_section(summary, results, output_directory)
            for summary in aggregator.kind_summaries
        ]
        environment = Environment(
            loader=PackageLoader("convoy.report"), autoescape=True, undefined=StrictUndefined
        )
        html = environment.get_template(REPORT_FILENAME).render(
            title=Path(results.manifest.origin.replace("\\", "/")).stem,
            results_path_hash=results_path_hash,
            aggregator=aggregator,
            error_traceback=aggregator.find_first_error() if aggregator.failed_run_count else None,
            manifest=results.manifest,
            sections=sections,
            footnotes=build_footnotes([table for section in sections for table in section.tables]),
            settings=_flatten_settings(results.manifest.scenario, ""),
            max_row_count=MAX_TABLE_ROW_COUNT,
        )
        report_path.write_text(html, errors="backslashreplace")
    return report_path


def _check_report_overwrite(
    output_directory: Path, results: Results, results_path_hash: str
) -> None:
    report_path = output_directory / REPORT_FILENAME
    if (
        report_path.exists()
        and not output_directory.samefile(results.directory)
        and results_path_hash.encode() not in report_path.read_bytes()
    ):
        raise InputError(
            f"output directory '{output_directory}' contains a report that was not generated from "
            f"'{results.directory}'; set --out to another directory, or delete '{report_path}'"
        )


def _remove_stale_charts(output_directory: Path) -> None:
    """Delete all earlier charts, because an extended sweep can select different chart types."""
    for kind in EXAMPLE_FIGURE_NAMES:
        for name in CHART_NAMES:
            remove_figure(output_directory / FIGURES_DIRECTORY / f"{kind}s-{name}")


@apply_plot_style()
def _write_section(
    summary: AgentKindSummary, results: Results, output_directory: Path
) -> ReportSection:
    summary = pool_travellers(summary)
    primary_tables = build_primary_tables(summary)
    tables = primary_tables + build_detail_tables(summary)
    unlisted_tables = (
        [build_summary_table(summary.source)] if isinstance(summary, PooledSummary) else []
    )
    for table in tables + unlisted_tables:
        table.write_csv(output_directory / TABLES_DIRECTORY / f"{table.name}.csv")
        write_latex_table(table, output_directory / TABLES_DIRECTORY / f"{table.name}.tex")
    charts = []
    for chart in create_sweep_charts(summary):
        stem = output_directory / FIGURES_DIRECTORY / f"{summary.kind}s-{chart.name}"
        charts.append(EmbeddedImage.from_file(save_figure(chart.figure, stem), chart.caption))
    example_figure = None
    if path := find_example_figure(results, summary.kind):
        example_figure = EmbeddedImage.from_file(path, _EXAMPLE_CAPTIONS[summary.kind])
    return ReportSection(
        f"{summary.kind.title()}s",
        charts,
        tables,
        example_figure,
        len(primary_tables) if is_tournament(summary) else 0,
    )


def _flatten_settings(value: Any, key: str) -> list[tuple[str, str]]:
    """Return the (dotted key, text) pairs of `value`, with keys of at most three levels."""
    if isinstance(value, dict) and value and key.count(".") < 2:
        return [
            setting
            for name, child in value.items()
            for setting in _flatten_settings(child, f"{key}.{name}" if key else name)
        ]
    text = format_value(value)
    return [(key, text[:MAX_SETTING_LENGTH] + "…" * (len(text) > MAX_SETTING_LENGTH))]
