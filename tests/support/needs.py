"""What a test needs from the machine. It skips without it, except in CI, where it fails."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED = REPOSITORY.parent / "shared"


def unavailable(reason):
    if os.environ.get("KERNELWATCH_TEST_EVERYTHING"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared_folder():
    if not (SHARED / "corpus").is_dir():
        unavailable("needs the published traces and recordings in ../shared")
    return SHARED


def program(name):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"]))
    if not found:
        unavailable(f"needs the program {name}")
    return found
