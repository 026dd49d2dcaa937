import pytest

pytestmark = pytest.mark.slow


def test_the_guide_leaves_one_alert_and_its_last_step_can_be_repeated(guide, slack, tmp_path):
    reader = guide("old-results", env={"HOME": str(tmp_path)})
    accepting = next(line for line in reader.blocks[-1].text.splitlines() if "kernelwatch accept" in line)
    reader.follow()
    assert reader.run(accepting.removeprefix("$ ")) == "" and reader.status == 0

    reader.run("echo '[notify.slack]' > kernelwatch.toml; kernelwatch check --notify")
    (alert,) = slack.bodies
    assert "[critical] app on h100" in alert["text"]

    reader.run("sed 's/2026-03/2026-07/; s/lookup/app/' history.csv > later.csv")
    assert "import only older rows" in reader.run("kernelwatch import later.csv") and reader.status == 2
