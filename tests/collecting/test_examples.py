"""Each example's own scripts, with stand-ins for the machines, repositories, compilers and programs."""

import os
import shutil
import tomllib

import pytest

from tests.support.needs import REPOSITORY
from tests.support.sites import Repository

pytestmark = pytest.mark.slow

EXAMPLES = REPOSITORY / "examples"
ASSEMBLY = REPOSITORY / "tests/evidence/fixtures/bucket_sort_lds.s"
BENCHMARK = """#!/bin/sh
[ -z "$STAND_IN_REPORT" ] || echo "$TRACE" > "$STAND_IN_REPORT"
echo " Combined k-effective        = 1.01 +/- 0.001"
echo "checksum ok"
echo "Lookup rate = 1.5e9 lookups/s"
case $2 in 10000) rate=0.236735;; *) rate=3.577;; esac
echo "Transfers=100, Time=3.147222 seconds, Data=0.745058 GB, Bandwidth=$rate GB/s"
"""
OPENMC = """#!/bin/sh
IFS=:
for folder in $LD_LIBRARY_PATH; do [ ! -e "$folder/libomptarget.so" ] || exec "$HOME/benchmark"; done
exit 127
"""
CMAKE = f"""#!/bin/sh
mkdir -p install/bin build/benchmark build/library
case $* in *Offload.cmake*)
    mkdir -p install/lib/x86_64-unknown-linux-gnu && touch install/lib/x86_64-unknown-linux-gnu/libomptarget.so
esac
cp "$HOME/openmc" install/bin/openmc
cp "$HOME/benchmark" build/benchmark/benchmark_host_api
cp {ASSEMBLY} build/library/mt19937-gfx908.s
"""


def executable(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def machine(site, monkeypatch):
    home = site.folder
    for path in ("benchmark", "registers", "present-table/transfers", "benchmarks/large/settings.xml"):
        executable(home / path, BENCHMARK)
    executable(home / "openmc", OPENMC)
    shutil.copy(ASSEMBLY, home / "ptxas.log")
    tools = {
        "cmake": CMAKE,
        "module": "#!/bin/sh\n",
        "srun": '#!/bin/sh\nexec "$@"\n',
        "hipcc": "#!/bin/sh\necho clang version 19\n",
    }
    for name, text in tools.items():
        executable(site.bin / name, text)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{site.bin}{os.pathsep}{os.environ['PATH']}")
    repository = Repository(home / "llvm-project")
    repository.commit("First")
    return repository


@pytest.mark.parametrize(
    ("example", "runs", "findings"),
    [
        ("openmc.toml", 2, 0),
        ("rocrand.toml", 3, 0),
        ("matrix.toml", 2, 1),
        ("registers/kernelwatch.toml", 1, 0),
    ],
)
def test_an_example_collects(cli, site, machine, example, runs, findings):
    config = tomllib.loads((EXAMPLES / example).read_text())
    for build in config.get("builds", {}).values():
        machine.git("update-ref", f"refs/heads/{build['branch']}", "HEAD")
        build["repository"] = machine.folder
    for runner in config["runners"].values():
        for key in ("kind", "host", "sbatch_args"):
            runner.pop(key, None)
        runner.setdefault("env", {})["TRACE"] = site.trace(profiler=runner.get("profiler", "nsys"))
    site.save(**config)
    cli("collect")
    assert cli.sql("SELECT count(*) FROM runs WHERE warnings::TEXT NOT LIKE '%nothing matches%'") == [(runs,)]
    assert len(cli.findings()) == findings
