import shutil
from contextlib import ExitStack

import pytest

from tests.support.manual import Reader
from tests.support.needs import REPOSITORY


@pytest.fixture
def guide(tmp_path):
    """guide("triage") is a reader of that guide, in a folder that holds what the guides use of a clone."""
    clone = tmp_path / "clone"
    for folder in "deploy", "examples", "kernelwatch/demo":
        shutil.copytree(REPOSITORY / folder, clone / folder, ignore=shutil.ignore_patterns("__*"))
    with ExitStack() as readers:
        yield lambda name, **options: readers.enter_context(
            Reader(REPOSITORY / "docs/guides" / f"{name}.md", clone, **options)
        )
