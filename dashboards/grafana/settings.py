"""The `[grafana]` table."""

from pydantic import Field

from kernelwatch.ingest.settings import Settings, UserPath, VariableName, WebAddress


class GrafanaSettings(Settings):
    url: WebAddress | None = None
    token_env: VariableName = "GRAFANA_TOKEN"
    token_file: UserPath | None = None
    folder: str = Field(default="Kernelwatch", pattern=r"\S")
    ca_file: UserPath | None = None
