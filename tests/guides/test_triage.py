import pytest

pytestmark = pytest.mark.slow


def test_the_guide_and_what_each_decision_does_to_check(guide):
    def status_of_check():
        reader.run("kernelwatch check")
        return reader.status

    reader = guide("triage")
    reader.follow(until="--owner ana")
    assert "if927c97" in (reader.folder / "kernelwatch-report.html").read_text()
    assert status_of_check() == 1
    reader.step()
    assert status_of_check() == 0
    reader.follow()
    assert status_of_check() == 0


def test_the_next_fast_run_resolves_the_incident(guide, slack):
    reader = guide("triage")
    reader.step()
    reader.run("echo '[notify.slack]' > kernelwatch.toml; kernelwatch check --notify")
    reader.run("tar xf ../kernelwatch/demo/history.tar.xz run029")
    reader.run("kernelwatch ingest run029 --benchmark demo --runner h100 --revision fix --time 2026-12-26")
    printed = reader.run("kernelwatch check --notify")
    assert reader.status == 0, printed
    assert [body["text"].split()[0] for body in slack.bodies[:2]] == ["[critical]", "[resolved]"]
