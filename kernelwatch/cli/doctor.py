"""`doctor`."""

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import EXIT_BAD_INPUT, open_workspace
from kernelwatch.cli.output import say


def doctor(store: options.Store = None, config: options.Config = None) -> None:
    """Check the configuration, store, runners and channels. Exits 2 on a problem."""
    from kernelwatch.doctor import examine

    healthy = True
    for check in examine(open_workspace(store, config)):
        verdict = "WARNING" if check.is_warning else "PROBLEM" if check.remedy else "ok"
        say(f"{verdict:8}{check.subject}: {check.found}")
        if check.remedy:
            say(f"{'':8}{check.remedy}")
        healthy &= verdict != "PROBLEM"
    if not healthy:
        raise typer.Exit(EXIT_BAD_INPUT)
