import pytest

from tests.support import forges
from tests.support.receivers import free_port, wait_until
from tests.support.service import get

pytestmark = pytest.mark.slow

COMMIT = "git -c user.name=test -c user.email=test@example.org -c commit.gpgsign=false commit -q --allow-empty -m next"


def test_the_guide_and_its_lines_for_ci(guide, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    with forges.serving(forges.MockGitHub()) as github:
        reader = guide("pull-requests", env={"HOME": str(tmp_path)}, replace={"127.0.0.1:9469": address})
        reader.follow(until="kill $pid")
        (for_ci,) = [block.text for block in reader.blocks if "GITHUB_SHA" in block.text]
        on_main, on_a_request = for_ci.splitlines()
        reader.env |= github.environment() | {"KERNELWATCH_SERVER": f"http://{address}"}

        # The slow request is merged, so the next one is as slow as main.
        reader.run(
            f"git init -q && {COMMIT} && GITHUB_SHA=$(git rev-parse HEAD) && mkdir out && mv run030 out/1"
        )
        assert " stored: out/1 " in reader.run(on_main)
        reader.run(f"{COMMIT} && rm -r out/1 && mv run031 out/1 && mv run032 out/2")
        reader.run("KERNELWATCH_TOKEN=$KERNELWATCH_READ_TOKEN")
        printed = reader.run(on_a_request)
        assert reader.status == 0 and "no regression" in github.body, printed
    assert "1.96× slower" in reader.run("kernelwatch incidents")
    reader.follow()
    wait_until(lambda: not get(f"http://{address}/healthz"), what="the server to stop")


def test_five_runs_of_one_commit_make_a_history(guide, tmp_path):
    reader = guide("pull-requests", env={"HOME": str(tmp_path)})
    reader.step()
    reader.run("kernelwatch ingest --each run02[1-5] --benchmark app --revision first")
    assert "has 5 runs to learn" in reader.run("kernelwatch gate run029 --benchmark app --base first")
    assert "no history of new" in reader.run("kernelwatch gate run029 --benchmark new") and reader.status == 2
