"""`init`, `doctor` and `prune`."""

from importlib.resources import files
from typing import Annotated

import typer

from kernelwatch.cli.options import EXIT_BAD_INPUT, ConfigOption, StoreOption, open_workspace
from kernelwatch.ingest.errors import InputError, KernelwatchError
from kernelwatch.monitors.evidence.formatting import counted, one_line


def init(store: StoreOption = None, config: ConfigOption = None) -> None:
    """Write a commented configuration to start from."""
    import json

    from kernelwatch.config import DEFAULT_FILE

    path, text = config or DEFAULT_FILE, files("kernelwatch").joinpath("template.toml").read_text("utf-8")
    if store:
        text = text.replace('".kernelwatch"', json.dumps(str(store.absolute()), ensure_ascii=False))
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(path, "exists already, and was left as it is") from None
    print(f"Wrote {path}. Edit it, then run: kernelwatch doctor")


def doctor(store: StoreOption = None, config: ConfigOption = None) -> None:
    """Check the configuration, store, runners, profilers and channels. Exits 2 on a problem."""
    from kernelwatch.doctor import examine

    healthy = True
    for check in examine(open_workspace(store, config)):
        print(one_line(f"{'PROBLEM' if check.remedy else 'ok':8}{check.subject}: {check.found}"), flush=True)
        if check.remedy:
            print(one_line(f"{'':8}{check.remedy}"))
            healthy = False
    if not healthy:
        raise typer.Exit(EXIT_BAD_INPUT)


def prune(
    older_than: Annotated[str, typer.Option(metavar="AGE", help="Such as 90d or 36h.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Drop old runs' single launches, artifacts and logs. Statistics and findings stay.

    kernelwatch prune --older-than 90d
    """
    from datetime import UTC, datetime, timedelta

    from kernelwatch.ingest.settings import parse_duration
    from kernelwatch.ingest.store import pruning

    try:
        before = datetime.now(UTC).replace(tzinfo=None) - timedelta(seconds=parse_duration(older_than))
    except (ValueError, OverflowError):
        raise KernelwatchError(f"--older-than {older_than}: should be an age such as 90d or 36h") from None
    workspace = open_workspace(store, config)
    with workspace.open() as db:
        runs, kept, size = pruning.prune(workspace.record, db, before, dry_run=dry_run)
    what = f"the launches of {counted(runs, 'run')} and {counted(kept, 'kept file')}, {size / 1e6:,.1f} MB"
    print(f"Would drop {what}." if dry_run else f"Dropped {what}.")
