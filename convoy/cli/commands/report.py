"""`convoy report`: writes tables, figures and report.html from stored results."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

lazy from convoy.cli.output import write_and_print_report


def run_command(
    directory: Path,
    /,
    *,
    out: Path | None = None,
    self_play: Annotated[bool, Parameter(negative="--no-self-play")] = True,
    optimum: bool = False,
) -> None:
    """Write tables, figures and report.html from stored results, without running any strategy.

    Parameters
    ----------
    directory
        A results directory.
    out
        The output directory. By default, the results directory.
    self_play
        Whether a tournament's ranking counts the runs in which an entrant meets itself.
    optimum
        Also compute the central optimum, and report the travellers' share of it.
    """
    write_and_print_report(directory, out or directory, self_play, optimum=optimum)
