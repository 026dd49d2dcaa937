"""The `[[alias]]` rules of the configuration."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from kernelwatch.ingest.patterns import matches
from kernelwatch.ingest.settings import Settings, as_list


class Alias(Settings):
    """Kernels whose raw or shown name fits a pattern in `match` are called `kernel`."""

    kernel: str = Field(min_length=1)
    match: Annotated[list[str], BeforeValidator(as_list)] = Field(min_length=1)
    benchmark: str = "*"

    def covers(self, *names: str) -> bool:
        return any(matches(pattern, name) for pattern in self.match for name in names)
