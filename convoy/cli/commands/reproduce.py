"""`convoy reproduce`: reruns a paper's experiments and compares the results with its claims."""

from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal

from convoy.experiment.options import ExecutionOptions
from convoy.settings.errors import InputError
lazy from convoy.studies.claims import StudyOptions
lazy from convoy.studies.report_writer import print_study_result, write_study_report


def run_command(
    paper: Literal["convoy", "convoy-agent", "negotiator", "stopping"],
    /,
    *,
    genius: Path | None = None,
    out: Path | None = None,
    workers: int | None = None,
    effort: float = 1.0,
    no_finalists: bool = False,
) -> None:
    """Reproduce a paper's figures and tables, and test its claims.

    Parameters
    ----------
    paper
        convoy for "Acting while negotiating", stopping for "Accepting optimally", convoy-agent
        for the tournament of this project's traveller strategy, or negotiator for the evaluation
        of its default negotiator.
    genius
        For stopping: a directory with the ANAC 2010 and 2011 scenarios. For negotiator: any
        directory of scenarios. By default, generated domains are used.
    out
        The output directory. By default, results/reproduce-PAPER.
    workers
        The number of cores to use. By default, all.
    effort
        A multiplier for the number of repeats, such as 0.1 for a quick estimate.
    no_finalists
        For stopping and negotiator: skip the ANAC agents, which dominate the running time.
    """
    options = StudyOptions(ExecutionOptions(workers).workers, effort, genius, not no_finalists)
    if genius is not None and paper not in ("negotiator", "stopping"):
        raise InputError(
            f"--genius applies only to 'reproduce stopping' and 'reproduce negotiator', not to "
            f"'{paper}'; remove the option"
        )
    output_directory = out or Path("results", f"reproduce-{paper}")
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=output_directory).close()  # detect a write error before the study runs
    except OSError as error:
        raise InputError(
            f"cannot write to '{output_directory}': {error.strerror}. "
            "Set --out to another directory"
        ) from None

    study_result = import_module(f"convoy.studies.{paper.replace('-', '_')}").run_study(options)
    report_path = write_study_report(study_result, output_directory)
    print_study_result(study_result)
    print(f"The report is {report_path}")
