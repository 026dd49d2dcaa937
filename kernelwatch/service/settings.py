"""The `[server]` table."""

import re

from pydantic import field_validator

from kernelwatch.ingest.settings import Settings, UserPath, VariableName

_ADDRESS = re.compile(r"(?:\[([0-9a-fA-F:]+)\]|([\w.-]+)):(\d{1,5})")


def parse_address(text: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(text)
    if not match or int(match[3]) > 65535:
        raise ValueError("should be HOST:PORT, such as 127.0.0.1:9469")
    return match[1] or match[2], int(match[3])


class ServerSettings(Settings):
    listen: str = "127.0.0.1:9469"
    token_env: VariableName = "KERNELWATCH_TOKEN"
    token_file: UserPath | None = None
    read_token_env: VariableName = "KERNELWATCH_READ_TOKEN"
    read_token_file: UserPath | None = None
    private: bool = False

    @field_validator("listen")
    @classmethod
    def _is_an_address(cls, text: str) -> str:
        parse_address(text)
        return text
