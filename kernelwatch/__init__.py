"""Kernelwatch watches GPU kernel timings, and says which kernel slowed and why."""

from importlib import import_module
from typing import TYPE_CHECKING

from kernelwatch.ingest.errors import KernelwatchError

if TYPE_CHECKING:
    from kernelwatch.api import Store, read

__all__ = ["KernelwatchError", "Store", "read"]


def __getattr__(name: str) -> object:
    # On demand, so that `kernelwatch --help` does not wait for DuckDB.
    if name in __all__:
        return getattr(import_module("kernelwatch.api"), name)
    raise AttributeError(f"module 'kernelwatch' has no attribute '{name}'")
