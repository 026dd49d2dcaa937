"""The process that has claimed a piece of work in a store that several hosts may share."""

import getpass
import os
import socket
from contextlib import suppress
from pathlib import Path

import msgspec


class Owner(msgspec.Struct, frozen=True):
    host: str
    pid: int
    born: str | None = None  # tells the process from a later one with its id, where /proc says

    @classmethod
    def me(cls) -> "Owner":
        return cls(socket.gethostname(), os.getpid(), _birth(os.getpid()))

    @property
    def is_on_this_host(self) -> bool:
        return self.host == socket.gethostname()

    def is_known_dead(self) -> bool:
        if not self.is_on_this_host:
            return False
        try:
            os.kill(self.pid, 0)
        except ProcessLookupError:
            return True
        except PermissionError:
            pass
        return _birth(self.pid) not in (None, self.born)


def user_name() -> str | None:
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return None


def _birth(pid: int) -> str | None:
    with suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return "zombie" if fields[0] == "Z" else fields[19]
    return None
