import pytest

pytestmark = pytest.mark.slow


def test_an_upgrade_is_compared_accepted_and_rolled_back(guide, tmp_path):
    reader = guide("upgrade", env={"HOME": str(tmp_path)})
    reader.follow(until="--config old.toml")
    # The branch moves during the preview, which must not see that.
    reader.run("./land day")
    reader.step()
    commits = "SELECT DISTINCT revision FROM runs"
    assert reader.run(f'kernelwatch sql --store preview --format csv "{commits}"').split()[1][:7] == "6c7c4c5"
    reader.run("git -C compiler reset --hard HEAD~4")
    assert reader.run("kernelwatch check") == "0 open findings in 2 runs.\n"

    reader.follow(until="[[alias]]")
    renamed = reader.run("kernelwatch compare rocm=7.0 rocm=7.1 --benchmark transport")
    assert reader.status == 0 and "radix_sort_blocks" in renamed and "onesweep_iteration" in renamed

    reader.follow()
    query = "SELECT count(set_aside) FROM runs WHERE benchmark = 'solver'"
    assert reader.run(f'kernelwatch sql --format csv "{query}"').split()[-1] == "2"
