import os

import pytest

from tests.support.slurm import slurm
from tests.support.sshd import sshd


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    with slurm(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster


@pytest.fixture
def cluster(running_cluster, monkeypatch):
    monkeypatch.setenv("PATH", f"{running_cluster.bin}{os.pathsep}{os.environ['PATH']}")
    yield running_cluster
    running_cluster.release()


@pytest.fixture
def ssh(tmp_path_factory):
    with sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server
