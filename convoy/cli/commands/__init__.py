"""One module per command, discovered automatically.

Each module defines `run_command`, which may return an exit status. `--help` imports all of these
modules, so they import heavy dependencies lazily.
"""
