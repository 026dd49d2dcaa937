"""`init` and `doctor`."""

from importlib.resources import files

import typer

from kernelwatch.cli.options import EXIT_BAD_INPUT, ConfigOption, StoreOption, open_workspace
from kernelwatch.ingest.errors import InputError
from kernelwatch.monitors.wording import one_line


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
