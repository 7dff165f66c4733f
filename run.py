"""Runs convoy from a checkout: `python run.py --help`."""

from convoy.cli import main

if __name__ == "__main__":
    main()
