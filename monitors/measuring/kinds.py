"""The kinds of subject, with all that differs between them, and the kinds of change."""

from typing import Literal, NamedTuple

Kind = Literal["kernel", "transfer", "idle", "metric"]
ChangeType = Literal["step", "drift", "launches", "replaced", "vanished", "new", "widespread", "gap"]


class Traits(NamedTuple):
    has_code: bool = False  # it has a symbol, launches and resources, and its loss is a share of kernel time
    host_paced: bool = False  # its time wanders widely, and grows with the number of launches
    is_waiting: bool = False  # it grows by itself when kernels get faster
    printed: bool = False  # the program reports it, so it is no part of the GPU's time and may have any unit
    slower: str = "slower"  # the word for more of its time


KINDS: dict[Kind, Traits] = {
    "kernel": Traits(has_code=True),
    "transfer": Traits(host_paced=True),
    "idle": Traits(host_paced=True, is_waiting=True, slower="longer"),
    "metric": Traits(printed=True),
}
KIND_NAMES = ", ".join(KINDS)
IS_PRINTED = " OR ".join(f"kind = '{kind}'" for kind, traits in KINDS.items() if traits.printed)
