"""The command line: a thin front on the workflows."""

from ortdoctor.cli.app import main

__all__ = ["main"]
