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


@pytest.fixture(params=["local", "ssh", "slurm", "slurm over ssh"])
def runner(request, site):
    settings = {"kind": request.param.split()[0]}
    if "slurm" in request.param:
        cluster = request.getfixturevalue("cluster")
        settings |= {"launcher": "srun", "sbatch_args": ["--partition=gpu", "--gpus=1"]}
    if "ssh" in request.param:
        ssh = request.getfixturevalue("ssh")
        settings |= {"host": ssh.host, "ssh_args": list(map(str, ssh.ssh_args))}
    if request.param == "slurm over ssh":
        settings["login_setup"] = f"printf Welcome; PATH={cluster.bin}:$PATH"
    site.runner("gpu", **settings)
    return request.param
