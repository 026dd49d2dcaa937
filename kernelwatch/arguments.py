"""The Python interface's arguments: each is taken in its everyday forms, or refused by its name."""

import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime
from enum import StrEnum
from numbers import Integral
from pathlib import Path, PurePath
from typing import Any, TypeVar

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import UNNAMED_REVISION
from kernelwatch.ingest.times import parse_iso_time
from kernelwatch.inputs import Inputs
from kernelwatch.lookup import Filters

Choice = TypeVar("Choice", bound=StrEnum)

_NAMES = "benchmark", "runner", "variant", "node"
_FILES = "log", "code", "counters", "telemetry"


def as_inputs(given: Mapping[str, object]) -> tuple[list[Path], Inputs]:
    """The arguments of `ingest`."""
    known = "paths", *_NAMES, "revision", "time", "labels", *_FILES
    for name in given.keys() - known:
        raise KernelwatchError(f"{name} is no argument of ingest, which has {', '.join(known)}")
    fields: dict[str, Any] = {name: as_optional_text(name, given.get(name)) for name in _NAMES}
    fields |= {"revisions": as_revisions(given.get("revision")), "labels": as_labels(given.get("labels"))}
    fields |= {"time": as_time(given.get("time"))}
    if not (paths := as_paths("paths", given.get("paths"))):
        raise KernelwatchError("paths is empty, so there is nothing to read")
    fields |= {name: as_paths(name, given.get(name) or None) for name in _FILES}
    return paths, Inputs(**fields)


def as_runs(value: object) -> Iterator[dict[str, Any]]:
    """Each as arguments of `ingest`."""
    if value is None:
        raise _refusal("runs", value, "paths or dictionaries")
    for run in [value] if isinstance(value, Mapping) else _several(value):
        yield dict(run) if isinstance(run, Mapping) else {"paths": run}


def as_text(name: str, value: object) -> str:
    """A whole number, such as a build's, stands for its digits. A float does not: 6.10 would be 6.1."""
    if isinstance(value, bool) or not isinstance(value, str | Integral | PurePath):
        raise _refusal(name, value, "a text")
    text = value if isinstance(value, str) else str(value)
    if text.encode(errors="replace").decode() != text:
        raise KernelwatchError(f"{name} is not valid UTF-8")
    return text


def as_optional_text(name: str, value: object) -> str | None:
    return None if value is None else as_text(name, value)


def as_choice(name: str, value: object, choices: type[Choice]) -> Choice | None:
    try:
        return None if value is None else choices(as_text(name, value))
    except ValueError:
        raise KernelwatchError(f"{name} should be one of {', '.join(choices)}") from None


def as_texts(name: str, value: object) -> tuple[str, ...]:
    """None is refused: as no choice at all, it would widen a removal to every run that the filters match."""
    if value is None:
        raise _refusal(name, value, "a text or several")
    return tuple(as_text(name, own) for own in _several(value))


def as_filters(benchmark: object, runner: object, variant: object, prefix: str = "") -> Filters:
    return (
        as_optional_text(f"{prefix}benchmark", benchmark),
        as_optional_text(f"{prefix}runner", runner),
        as_optional_text(f"{prefix}variant", variant),
    )


def as_path_name(name: str, value: object) -> str:
    if not isinstance(value, str | bytes | os.PathLike):
        raise _refusal(name, value, "a path")
    if "\0" in os.fsdecode(value):
        raise KernelwatchError(f"{name} cannot hold a null character")
    return os.fsdecode(value)


def as_path(name: str, value: object) -> Path:
    return Path(as_path_name(name, value))


def as_paths(name: str, value: object) -> list[Path]:
    return [as_path(name, own) for own in _several(value)]


def as_side(name: str, value: object) -> str:
    """Of a comparison: a path, a run or a revision."""
    return as_text(name, value) if isinstance(value, Integral) else as_path_name(name, value)


def as_time(value: object) -> datetime | None:
    """In UTC, without a zone."""
    if not value:
        return None
    if not isinstance(value, str | date):
        raise _refusal("time", value, "a datetime, a date or ISO text")
    return parse_iso_time("time", str(value))


def as_revisions(value: object) -> dict[str, str]:
    if (value is not None and not isinstance(value, Iterable)) or isinstance(value, str):
        return {UNNAMED_REVISION: as_text("revision", value)}
    pairs = _pairs("revision", value, "a text, or a dictionary of names and revisions")
    return {as_text("a name in revision", key): as_text(f"revision {key}", own) for key, own in pairs.items()}


def as_labels(value: object) -> dict[Any, Any]:
    """Numbers and None stay as they are, since the ids of stored runs were made from them."""

    def plain(own: object) -> object:
        if own is None or isinstance(own, int | float):
            return own
        return as_text("each name and value in labels", str(own) if isinstance(own, date) else own)

    return {plain(key): plain(own) for key, own in _pairs("labels", value, "a dictionary").items()}


def _pairs(name: str, value: Any, wanted: str) -> dict[Any, Any]:
    items = value.items() if isinstance(value, Mapping) else _several(value or None)
    if not all(isinstance(item, tuple | list) and len(item) == 2 for item in items):
        raise _refusal(name, value, wanted)
    return dict(items)


def _several(value: object) -> list[Any]:
    """One value stands for a list of one, and None for an empty one."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike):
        return list(value)
    return [] if value is None else [value]


def _refusal(name: str, value: object, wanted: str) -> KernelwatchError:
    return KernelwatchError(f"{name} should be {wanted}, not {type(value).__name__}")
