"""Runs a study through the command line at a reduced effort."""

from convoy.cli import main


def run_reproduce_command(study, effort, output_directory):
    options = ["--effort", str(effort), "--workers", "1", "--out", str(output_directory)]
    main(["reproduce", study, *options])
    return output_directory
