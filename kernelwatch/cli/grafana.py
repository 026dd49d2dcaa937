"""`grafana push` and `grafana export`."""

from pathlib import Path
from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.store.location import require_local

app = typer.Typer(help="Install the Grafana dashboards.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def push(
    url: Annotated[str | None, typer.Option(help="Grafana's address. [default: url under [grafana]]")] = None,
    annotations_only: Annotated[
        bool,
        typer.Option("--annotations-only", help="Leave the dashboards alone, as provisioned ones must be."),
    ] = False,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Install or update the dashboards, and mark findings on them. The token comes from GRAFANA_TOKEN."""
    import logging

    from kernelwatch.dashboards.grafana import api
    from kernelwatch.monitors.findings.finding import load_findings

    workspace = open_workspace(store, config)
    settings = workspace.config.grafana
    if url is not None:
        if not url.startswith(("http://", "https://")):
            raise KernelwatchError("--url should start with http:// or https://")
        settings = settings.model_copy(update={"url": url})
    findings, groups = None, []
    if annotations_only or workspace.record.exists():
        with workspace.open() as db:
            findings = load_findings(db)
            groups = list(workspace.groups_ever(db))
    if annotations_only:
        pushed = api.Pushed([], api.sync_annotations(settings, findings or [], groups))
    else:
        pushed = api.push(settings, findings, groups)
    for address in pushed.addresses:
        print(address)
    if changes := pushed.annotations:
        print(f"Annotations: {changes.added} added, {changes.updated} updated, {changes.removed} removed")
    else:
        logging.getLogger("kernelwatch").info(f"{workspace.record.root}: no store here, so no annotations")


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Grafana's provisioning/dashboards folder.")],
    seen_as: Annotated[
        str | None, typer.Option(metavar="PATH", help="Where Grafana finds DIR, as in a container.")
    ] = None,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Write the dashboards and a provider file, for Grafana's provisioning."""
    from kernelwatch.dashboards.grafana import files

    require_local(folder, "the dashboards' folder")
    print(*files.export(folder, open_workspace(store, config).config.grafana, seen_as), sep="\n")
