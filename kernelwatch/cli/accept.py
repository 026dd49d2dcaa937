"""`accept`."""

from kernelwatch.cli import options
from kernelwatch.cli.ack import decide
from kernelwatch.cli.options import open_workspace


def accept(
    findings: options.FindingIds,
    note: options.Note = None,
    undo: options.Undo = False,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Say that a finding's new level is intended. It becomes the baseline."""
    decide(open_workspace(store, config), "reopen" if undo else "accept", findings, note)
