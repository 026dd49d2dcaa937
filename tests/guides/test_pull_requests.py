import pytest

from tests.support import forges
from tests.support.receivers import free_port, wait_until
from tests.support.service import get

pytestmark = pytest.mark.slow

COMMIT = "git -c user.name=test -c user.email=test@example.org -c commit.gpgsign=false commit -q --allow-empty -m next"


def test_the_guide_and_its_lines_for_ci(guide):
    address = f"127.0.0.1:{free_port()}"
    with forges.serving(forges.MockGitHub()) as github:
        reader = guide("pull-requests", replace={"127.0.0.1:9469": address})
        reader.follow(until="kill $pid")
        (for_ci,) = [block.text for block in reader.blocks if "GITHUB_SHA" in block.text]
        on_main, on_a_request = for_ci.splitlines()
        reader.env |= github.environment() | {"KERNELWATCH_SERVER": f"http://{address}"}

        # The slow request is merged, so the next one is as slow as main.
        reader.run(f"git init -q && {COMMIT} && GITHUB_SHA=$(git rev-parse HEAD) && ln -s run030 out")
        assert " stored: out " in reader.run(on_main)
        reader.run(f"{COMMIT} && ln -sfn run031 out && KERNELWATCH_TOKEN=$KERNELWATCH_READ_TOKEN")
        printed = reader.run(on_a_request)
        assert reader.status == 0 and "no regression" in github.body, printed
    assert "1.96× slower" in reader.run("kernelwatch incidents")
    reader.follow()
    wait_until(lambda: not get(f"http://{address}/healthz"), what="the server to stop")
