"""The `[grafana]` table."""

import os

from pydantic import Field

from kernelwatch.ingest.settings import Settings, UserPath, VariableName, WebAddress


class GrafanaSettings(Settings):
    url: WebAddress | None = None
    token_env: VariableName = "GRAFANA_TOKEN"
    token_file: UserPath | None = None
    folder: str = Field(default="Kernelwatch", pattern=r"\S")
    ca_file: UserPath | None = None
    optional: bool = False

    @property
    def is_annotated(self) -> bool:
        """Whether `serve` is to keep the annotations current."""
        has_token = self.token_file or os.environ.get(self.token_env, "").strip()
        return bool(self.url and (has_token or not self.optional))
