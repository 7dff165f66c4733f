"""`convoy replay`: reruns one stored run and compares its rows with the stored rows."""

import sys
from pathlib import Path

from convoy.report.text import escape_control_characters
lazy from convoy.cli.output import print_table
lazy from convoy.experiment.replay import Replay, find_first_error
lazy from convoy.experiment.storage.reader import Results
lazy from convoy.report.output_paths import REPLAYS_DIRECTORY
lazy from convoy.report.replay_output import build_replay_table, write_replay

EXIT_REPLAY_FAILED = 1
MAX_PRINTED_LINE_COUNT = 200
MAX_PRINTED_DIFFERENCE_COUNT = 5


def run_command(
    directory: Path, run_id: str, /, *, animate: bool = False, out: Path | None = None
) -> int:
    """Rerun one stored run, and write its transcript and figures.

    Parameters
    ----------
    directory
        A results directory.
    run_id
        An id from the column `run`.
    animate
        Also write an animation, as a GIF file.
    out
        The output directory. By default, replays/RUN_ID in the results directory.
    """
    results = Results(directory)
    run = results.run(run_id)
    stored_rows = results.read_run_rows(run.id).to_pylist()
    # Print the stored error before the replay, which may hang or crash again.
    if error := find_first_error(stored_rows):
        _print_error(f"The stored run failed:\n\n{error}\n\nReplaying it with no time limit.\n")
    replay = Replay.from_run(run, stored_rows)
    _print_replay(replay)
    for path in write_replay(replay, out or directory / REPLAYS_DIRECTORY / run.id, animate):
        print(f"Wrote {path}")
    if error := find_first_error(replay.rows):
        _print_error(f"\nThe replay failed:\n\n{error}")
    if differences := replay.differences:
        details = "".join(f"\n  {line}" for line in differences[:MAX_PRINTED_DIFFERENCE_COUNT])
        _print_error(f"\nThe replay differs from the stored run:{details}")
    else:
        print("The replay's rows are the same as the stored rows.")
    return EXIT_REPLAY_FAILED if error or differences else 0


def _print_replay(replay: Replay) -> None:
    lines = replay.transcript
    if (omitted_count := len(lines) - MAX_PRINTED_LINE_COUNT) > 0:
        lines[MAX_PRINTED_LINE_COUNT // 2 : -MAX_PRINTED_LINE_COUNT // 2] = [
            f"    …  {omitted_count:,} more lines in the file"
        ]
    print(" step", *map(escape_control_characters, lines), "", sep="\n")
    print_table(build_replay_table(replay))


def _print_error(message: str) -> None:
    sys.stdout.flush()
    lines = map(escape_control_characters, message.split("\n"))
    print(*lines, sep="\n", file=sys.stderr, flush=True)
