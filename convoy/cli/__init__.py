"""The command-line entry point of both `convoy` and `python run.py`."""

import logging
import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

from convoy.settings.discovery import import_submodules
from convoy.settings.errors import InputError
from convoy.settings.version import VERSION
lazy from convoy.scenario.plugins import load_entry_point_plugins, load_plugin

EXIT_INVALID_INPUT = 2
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command in `arguments`, by default `sys.argv`, and exit if its status is nonzero."""
    if isinstance(sys.stdout, TextIOWrapper):  # the output encoding may lack a user's characters
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("convoy")
    handler = logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        exit_status = _create_app().meta(arguments)
    except (InputError, CycloptsError) as error:
        print(f"Error: {error}", file=sys.stderr)
        exit_status = EXIT_INVALID_INPUT
    except BrokenPipeError:
        # Python flushes stdout at exit, which would raise the error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        exit_status = EXIT_BROKEN_PIPE
    except KeyboardInterrupt as interrupt:
        print("\nStopped.", *getattr(interrupt, "__notes__", ()), file=sys.stderr)
        exit_status = EXIT_INTERRUPTED
    finally:
        logger.removeHandler(handler)
    if exit_status:
        sys.exit(exit_status)


def _create_app() -> App:
    app = App(
        name="convoy",
        help="Negotiation in physical time. With no command, runs a short experiment.",
        version=VERSION,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        print_error=False,
        exit_on_error=False,
    )
    app.suppress_keyboard_interrupt = app.meta.suppress_keyboard_interrupt = False
    for name, module in import_submodules("convoy.cli.commands").items():
        if name == "default":
            app.default(module.run_command)
        else:
            app.command(module.run_command, name=name)

    @app.meta.default
    def dispatch_command(
        *tokens: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
        plugin: Annotated[
            list[Path] | None, Parameter(help="A Python file that defines strategies; repeatable.")
        ] = None,
    ) -> object:
        load_entry_point_plugins()
        for path in plugin or ():
            load_plugin(path)
        return app(tokens)

    return app
