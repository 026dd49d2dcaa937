"""A printed figure, and the protocol of the formats that find them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

Better = Literal["lower", "higher"]


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    better: Better
    watched: bool = True  # false if it is stored but raises no alert
    resolution: float = 0.0
    """The step of the last printed digit, in `unit`. Zero if the value is exact."""


class Printed(NamedTuple):
    """One appearance of a figure, with its number still as text."""

    name: str
    number: str
    unit: str
    better: Better
    watched: bool = True
    scale: float = 1.0  # what turns the number into `unit`
    exact: bool = False


class LogFormat(Protocol):
    """Follows the output of one rank."""

    def feed(self, line: str) -> Iterator[Printed | str]:
        """The figures that this line completes, and warnings."""
