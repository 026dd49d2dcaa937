"""The base of every part's settings, and the kinds of value that several parts use."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

_DURATION_PART = r"(\d+(?:\.\d+)?) ?([smhd]) ?"
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class Settings(BaseModel):
    """Immutable, and refuses a key that it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)


def as_list(value: object) -> object:
    """Lets one value stand for a list of one."""
    return [value] if isinstance(value, str | dict) else value


def beside_the_configuration(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    if "\0" in str(path):
        raise ValueError("should be a path, which cannot hold a null character")
    try:
        return folder / path.expanduser()
    except RuntimeError:
        raise ValueError("should be a path, but starts with ~ and the name of no user") from None


def matching(pattern: str, complaint: str) -> AfterValidator:
    """A validator that refuses a text with the complaint, unless the whole of it fits the pattern."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.DOTALL):
            raise ValueError(complaint)
        return text

    return AfterValidator(check)


def parse_duration(text: str) -> float:
    """In seconds."""
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text.strip()):
        raise ValueError('should be a number of seconds, or a time such as "90s", "30m", "1h30m" or "2d"')
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in re.findall(_DURATION_PART, text))


def _as_seconds(value: object) -> object:
    return parse_duration(value) if isinstance(value, str) else value


Patterns = Annotated[tuple[str, ...], BeforeValidator(as_list), Field(min_length=1)]
Seconds = Annotated[float, BeforeValidator(_as_seconds), Field(gt=0, lt=1e10)]
UserPath = Annotated[Path, AfterValidator(beside_the_configuration)]
VariableName = Annotated[
    str, matching(r"[A-Za-z_][A-Za-z0-9_]*", "should be the name of an environment variable, not its value")
]
WebAddress = Annotated[str, matching(r"https?://\S+", "should start with http:// or https://")]
