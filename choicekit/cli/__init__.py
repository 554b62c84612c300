"""The command line. `commands` declares it with nothing heavy imported, and `jobs` does the work."""

from choicekit.cli.commands import main

__all__ = ["main"]
