"""What counts as a regression."""

from pydantic import Field

from kernelwatch.ingest.settings import Settings


class DetectionSettings(Settings):
    critical_ratio: float = Field(1.5, gt=1)
