"""`kernelwatch.toml`: the settings of all parts."""

import tomllib
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, get_args

import webencodings
from pydantic import BaseModel, BeforeValidator, Field, PrivateAttr, ValidationError
from pydantic_core import ErrorDetails

from kernelwatch.dashboards.grafana.settings import GrafanaSettings
from kernelwatch.ingest.collecting.settings import CollectionSettings
from kernelwatch.ingest.errors import InputError
from kernelwatch.ingest.figures import FigureRule
from kernelwatch.ingest.identity import Alias
from kernelwatch.ingest.settings import Settings, UserPath, as_list
from kernelwatch.ingest.store.location import DEFAULT_STORE
from kernelwatch.monitors.exporter.settings import PrometheusSettings
from kernelwatch.monitors.notifiers.settings import NotifySettings
from kernelwatch.monitors.settings import DetectionSettings, Pair, Repositories
from kernelwatch.service.settings import ServerSettings

DEFAULT_FILE = Path("kernelwatch.toml")


class StoreSettings(Settings):
    """What decides how runs are read, named and judged. The store remembers these, and they hold no secret."""

    alias: Annotated[tuple[Alias, ...], BeforeValidator(as_list)] = ()
    figure: Annotated[tuple[FigureRule, ...], BeforeValidator(as_list)] = ()
    detection: DetectionSettings = Field(default_factory=DetectionSettings)
    pair: Annotated[tuple[Pair, ...], BeforeValidator(as_list)] = ()
    repositories: Repositories = Field(default_factory=dict)


class Config(CollectionSettings, StoreSettings):
    store: UserPath = Field(DEFAULT_STORE, validate_default=True)
    notify: NotifySettings = Field(default_factory=NotifySettings)
    prometheus: PrometheusSettings = Field(default_factory=PrometheusSettings)
    grafana: GrafanaSettings = Field(default_factory=GrafanaSettings)
    server: ServerSettings = Field(default_factory=ServerSettings)

    _folder: Path = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        self._folder = (context or {}).get("folder", Path.cwd())

    @property
    def folder(self) -> Path:
        """Where the file is."""
        return self._folder

    @property
    def secret_variables(self) -> set[str]:
        holders = *self.notify.channels, self.grafana, self.server
        return {value for own in holders for key, value in own if key.endswith("_env")}


def load_config(path: Path | None) -> Config:
    """The named file, or else `kernelwatch.toml`. Raises an `InputError` that gives the fault."""
    path = path or DEFAULT_FILE
    try:
        text, _ = webencodings.decode(path.read_bytes(), "utf-8")
        document = tomllib.loads(text)
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(path, f"not valid TOML: {error}") from error
    # A stray byte is harmless in a comment. In a setting it would name another path or command.
    if "\ufffd" in text and "\ufffd" in str(document):
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        raise InputError(path, f"line {line} is not UTF-8; save the file as UTF-8")
    try:
        return Config.model_validate(document, context={"folder": path.parent.absolute()})
    except ValidationError as error:
        # An unknown key comes first, since it is often why another is missing.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(path, "; ".join(_explain(fault, document) for fault in faults[:3])) from None


def _explain(fault: ErrorDetails, document: dict[str, Any]) -> str:
    """Never quotes a value, which could be a secret in the wrong place."""
    place = _place(fault["loc"], document)
    if fault["type"] == "missing":
        return f"{place}: is required"
    if fault["type"] != "extra_forbidden":
        cause = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        return f"{place}: {cause}" if place else cause
    known = _known_keys(fault["loc"][:-1])
    if close := get_close_matches(str(fault["loc"][-1]).lower(), known, n=1):
        return f"{place}: unknown setting; did you mean '{close[0]}'?"
    return f"{place}: unknown setting; known here are {', '.join(known)}"


def _place(location: Sequence[int | str], node: Any) -> str:
    place = ""
    for step in location:
        if isinstance(step, str) and not isinstance(node, dict):
            break  # What follows names one alternative of a union.
        if isinstance(step, str):
            place += f".{step}" if place and step != "[key]" else step.removeprefix("[key]")
            node = node.get(step)
        elif isinstance(node, list):
            place += f"[{step + 1}]"
            node = node[step]
    return place


def _known_keys(location: Sequence[int | str]) -> list[str]:
    model: type[BaseModel] = Config
    entry_name_follows = False
    for step in location:
        fields = keys_of(model)
        if not entry_name_follows and step in fields:
            annotation = fields[str(step)]
            model = next(models_in(annotation), model)
            entry_name_follows = getattr(annotation, "__origin__", None) is dict
        else:
            entry_name_follows = False
    return list(keys_of(model))


def keys_of(model: type[BaseModel]) -> dict[str, Any]:
    """Each key as it is written in the file, with its type."""
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)
