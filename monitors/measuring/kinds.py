"""The kinds of subject, with all that differs between them, and the kinds of change."""

from functools import lru_cache
from typing import Literal, NamedTuple, cast

Kind = Literal["total", "range", "operator", "kernel", "transfer", "idle", "metric"]
ChangeType = Literal[
    "step", "drift", "launches", "work", "shapes", "ranks", "replaced", "vanished", "new", "widespread", "gap",
    "node",
]  # fmt: skip


class Traits(NamedTuple):
    has_code: bool = False  # it has a symbol, launches and resources
    is_parent: bool = False  # its time is that of the kernels within it
    host_paced: bool = False  # its time wanders widely, and grows with the number of launches
    is_waiting: bool = False  # it grows by itself when kernels get faster
    printed: bool = False  # the program reports it, so it is no part of the GPU's time and may have any unit
    slower: str = "slower"  # the word for more of its time

    @property
    def is_kernel_time(self) -> bool:
        return self.has_code or self.is_parent


KINDS: dict[Kind, Traits] = {
    "total": Traits(is_parent=True),
    "range": Traits(is_parent=True),
    "operator": Traits(is_parent=True),
    "kernel": Traits(has_code=True),
    "transfer": Traits(host_paced=True),
    "idle": Traits(host_paced=True, is_waiting=True, slower="longer"),
    "metric": Traits(printed=True),
}
KIND_NAMES = ", ".join(KINDS)
IS_PRINTED = " OR ".join(f"kind = '{kind}'" for kind, traits in KINDS.items() if traits.printed)


@lru_cache(maxsize=2**16)
def key_of(kind: Kind, subject: str) -> str:
    """One name for a subject of any kind."""
    return f"{kind} {subject}"


def split_key(key: str) -> tuple[Kind, str]:
    kind, _, subject = key.partition(" ")
    return cast(Kind, kind), subject


KERNEL_TIME = "kernel time"
TOTAL = key_of("total", KERNEL_TIME)
