"""`init`."""

from importlib.resources import files

from kernelwatch.cli import options
from kernelwatch.ingest.errors import InputError
from kernelwatch.ingest.store.location import require_local


def init(store: options.Store = None, config: options.Config = None) -> None:
    """Write a commented configuration to start from."""
    import json

    from kernelwatch.config import DEFAULT_FILE
    from kernelwatch.ingest.store.record import Record

    path, text = config or DEFAULT_FILE, files("kernelwatch").joinpath("template.toml").read_text("utf-8")
    require_local(path, "the configuration")
    if store:
        Record(store)  # refuses what cannot be one
        text = text.replace('".kernelwatch"', json.dumps(str(store.absolute()), ensure_ascii=False))
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(path, "exists already, and was left as it is") from None
    print(f"Wrote {path}. Edit it, then run: kernelwatch doctor")
