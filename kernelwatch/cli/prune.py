"""`prune`."""

from contextlib import ExitStack
from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.ingest.errors import KernelwatchError, StoreError
from kernelwatch.monitors.evidence.formatting import counted


def prune(
    older_than: Annotated[str, typer.Option(metavar="AGE", help="Such as 90d or 36h.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Drop old runs' single launches, artifacts and logs. Statistics and findings stay.

    kernelwatch prune --older-than 90d
    """
    from datetime import UTC, datetime, timedelta

    from kernelwatch.ingest.settings import parse_duration
    from kernelwatch.ingest.store import pruning
    from kernelwatch.ingest.store.database import attached

    try:
        before = datetime.now(UTC).replace(tzinfo=None) - timedelta(seconds=parse_duration(older_than))
    except (ValueError, OverflowError):
        raise KernelwatchError(f"--older-than {older_than}: should be an age such as 90d or 36h") from None
    workspace = open_workspace(store, config)
    with ExitStack() as stack:
        try:
            db = stack.enter_context(workspace.open())
        except StoreError as error:
            if "the disk is full" not in str(error) or not workspace.catalog.path.exists():
                raise
            # There is no room to catch up with the newest runs, but the old ones are known.
            db = stack.enter_context(attached(workspace.catalog.path))
        runs, kept, size = pruning.prune(workspace.record, db, before, dry_run=dry_run)
    what = f"the launches of {counted(runs, 'run')} and {counted(kept, 'kept file')}, {size / 1e6:,.1f} MB"
    print(f"Would drop {what}." if dry_run else f"Dropped {what}.")
