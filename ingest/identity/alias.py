"""The `[[alias]]` rules of the configuration."""

from pydantic import Field, field_validator

from kernelwatch.ingest.patterns import matches
from kernelwatch.ingest.settings import Settings


class Alias(Settings):
    """Kernels whose raw or shown name fits a pattern in `match` are called `kernel`."""

    kernel: str = Field(min_length=1)
    match: list[str] = Field(min_length=1)
    benchmark: str = "*"

    @field_validator("match", mode="before")
    @classmethod
    def _one_pattern_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    def covers(self, *names: str) -> bool:
        return any(matches(pattern, name) for pattern in self.match for name in names)
