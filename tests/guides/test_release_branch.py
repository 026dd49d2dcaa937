import re
import tomllib

import pytest

pytestmark = pytest.mark.slow

PROFILE = """git checkout --quiet {branch} && rm -rf install out && sh build.sh &&
install/toycc "$GPU" ../suite/transport.toy app && rocprofv3 -d out -- ./app"""


def test_the_branch_has_its_own_history_and_a_backport_is_judged_by_it(guide, tmp_path):
    reader = guide("release-branch", env={"HOME": str(tmp_path), "GPU": "gfx90a"})
    reader.follow(until="kernelwatch ingest")
    _, ingest, _, gate = reader.blocks[0].text.splitlines()
    reader.follow()

    # As CI would, in a checkout and with a store of its own. Main is as slow as the backport.
    reader.run(". rocm-7.0/load && cd compiler")
    on_main = ingest.replace(" --variant release", "")
    for branch, command, status in ("release/2.x", ingest, 0), ("main", on_main, 0), ("backport", gate, 1):
        printed = reader.run(f"{PROFILE.format(branch=branch)} && {command}")
        assert reader.status == status, printed
    assert "transport [release] on mi250" in printed and "1.80×" in printed


def test_the_block_fits_the_nightly_guides_configuration_and_can_be_retired(guide, tmp_path):
    nightly = guide("nightly-slurm", env={"HOME": str(tmp_path)})
    nightly.follow(until="kernelwatch doctor")
    config = nightly.folder / "kernelwatch.toml"
    main = config.read_text()
    (block,) = (own.text for own in guide("release-branch").blocks if "cat >>" in own.text)
    config.write_text(main + re.sub(r"(?m)^#", "", block.split("EOF")[1].removeprefix("'")))
    tables = tomllib.loads(config.read_text())
    for kind, name in ("builds", "compiler"), ("builds", "suite"), ("jobs", "transport"):
        assert tables[kind][name].keys() <= tables[kind][f"{name}-release"].keys()
    printed = nightly.run("kernelwatch collect transport-release")
    assert nightly.status == 0 and "compiler-release 4ec0298cae52 on cpu" in printed, printed

    config.write_text(main)
    assert nightly.run("kernelwatch check --strict") == "0 open findings in 1 run.\n"


@pytest.mark.parametrize("what", ["day", "backport"])
def test_commits_land_only_once(guide, tmp_path, what):
    reader = guide("release-branch", env={"HOME": str(tmp_path)})
    reader.step()
    log = "git -C compiler log --all --oneline --decorate"
    once = reader.run(f"./land {what} > /dev/null && {log}")
    assert "Unroll" in once and reader.run(f"./land {what} && {log}") == f"{what}: already landed\n{once}"
