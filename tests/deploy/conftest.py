import shutil
import subprocess

import pytest

from tests.support.prometheus import DEPLOY


@pytest.fixture
def run():
    def run(*command, expect=0, **options):
        done = subprocess.run(list(map(str, command)), text=True, capture_output=True, **options)
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def deploy(tmp_path):
    """A copy, without what a developer's own stack has added."""
    own = shutil.ignore_patterns(".env", "secrets", "traces")
    return shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=own)
