"""Prints an experiment's summary tables and output paths to the terminal."""

import shlex
from pathlib import Path

lazy from rich import box
lazy from rich.console import Console
lazy from rich.padding import Padding
lazy from rich.table import Table
lazy from rich.text import Text

lazy from convoy.experiment.storage.reader import Results
lazy from convoy.report.aggregation import ResultAggregator
lazy from convoy.report.crowd import pool_travellers
lazy from convoy.report.example_figures import find_example_figure, write_example_figures
lazy from convoy.report.html import write_html_report
lazy from convoy.report.output_paths import open_output_directory
lazy from convoy.report.summary_tables import build_footnotes, build_primary_tables, is_tournament
lazy from convoy.report.table_format import ReportTable
lazy from convoy.report.text import truncate_middle

MAX_PRINTED_ROW_COUNT = 40
MAX_CELL_LENGTH = 48


def report_experiment(results_directory: Path, *, optimum: bool = False) -> None:
    """Write the example figures and the report of an experiment, and print its summary."""
    with open_output_directory(results_directory):
        write_example_figures(Results(results_directory))
    write_and_print_report(results_directory, results_directory, optimum=optimum)


def write_and_print_report(
    results_directory: Path,
    output_directory: Path,
    self_play: bool = True,
    *,
    optimum: bool = False,
) -> None:
    aggregator = ResultAggregator(Results(results_directory), self_play, optimum=optimum)
    # Write before printing, because stdout may be a closed pipe.
    report_path = write_html_report(aggregator, output_directory)
    summaries = list(map(pool_travellers, aggregator.kind_summaries))
    tables = [table for summary in summaries for table in build_primary_tables(summary)]
    for table in tables:
        print_table(table)
    scenario_count = max(
        (summary.tournament.scenario_count for summary in filter(is_tournament, summaries)),
        default=1,
    )
    scope = f", with each of the {scenario_count:,} scenarios as one observation"
    print(f"{_format_run_counts(aggregator)}. Intervals are 95%{scope * (scenario_count > 1)}.")
    print(*(f"{line}\n" for line in build_footnotes(tables)), sep="", flush=True)
    for summary in summaries:
        if summary.estimate_metric("offers")["mean"].max() == 0:
            print(f"No {summary.kind} made an offer. The column `reason` gives the cause.\n")
    print(f"Rows:    {results_directory / 'runs'}")
    for summary in summaries:
        if figure_path := find_example_figure(aggregator.results, summary.kind):
            print(f"Figure:  {figure_path}")
    print(f"Report:  {report_path}")
    if aggregator.run_count == aggregator.planned_run_count:
        first_run_id = f"{next(iter(aggregator.results.manifest.points))}-0"
        print(f"One run: {shlex.join(['convoy', 'replay', str(results_directory), first_run_id])}")


def print_table(table: ReportTable) -> None:
    """Print `table` at full width, because a truncated or wrapped number is easily misread."""
    rich_table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading, is_numeric in zip(table.headings, table.numeric_column_mask, strict=True):
        rich_table.add_column(Text(heading), justify="right" if is_numeric else "left")
    interval_widths = table.get_interval_widths(MAX_PRINTED_ROW_COUNT)
    for row in table.format_cells(MAX_PRINTED_ROW_COUNT):
        cells = []
        for (value, interval), interval_width in zip(row, interval_widths, strict=True):
            suffix = f" {interval}".rstrip()
            right_padding = interval_width + 1 - len(suffix) if interval_width else 0
            text = Text.assemble(truncate_middle(value, MAX_CELL_LENGTH), (suffix, "dim"))
            cells.append(Padding(text, (0, right_padding, 0, 0)))
        rich_table.add_row(*cells)
    Console(width=10_000).print(Text(table.title, "bold"), rich_table)
    if (omitted_count := len(table.frame) - MAX_PRINTED_ROW_COUNT) > 0:
        print(f"… and {omitted_count:,} more rows")
    print()


def _format_run_counts(aggregator: ResultAggregator) -> str:
    text = f"{aggregator.run_count:,}"
    if aggregator.run_count < aggregator.planned_run_count:
        text += f" of {aggregator.planned_run_count:,}"
    text += " runs" if aggregator.planned_run_count > 1 else " run"
    if aggregator.failed_run_count:
        text += f", {aggregator.failed_run_count:,} failed"
    return text
