"""The `[prometheus]` table."""

from pydantic import Field

from kernelwatch.ingest.settings import Settings


class PrometheusSettings(Settings):
    max_kernels: int = Field(default=25, ge=1)
