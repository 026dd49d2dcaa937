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
