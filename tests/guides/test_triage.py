import tarfile

import pytest

from tests.support.needs import REPOSITORY

pytestmark = pytest.mark.slow


def test_the_guide_and_what_each_decision_does_to_check(guide, tmp_path):
    def status_of_check():
        reader.run("kernelwatch check")
        return reader.status

    reader = guide("triage", env={"HOME": str(tmp_path)})
    reader.follow(until="--owner ana")
    assert "if927c97" in (reader.folder / "kernelwatch-report.html").read_text()
    assert status_of_check() == 1
    reader.step()
    assert status_of_check() == 0
    reader.follow()
    assert "3 open findings (3 acknowledged) in 13 runs." in reader.run("kernelwatch check")


def test_the_next_fast_run_resolves_the_incident(guide, slack, tmp_path):
    reader = guide("triage", env={"HOME": str(tmp_path)})
    reader.step()
    reader.run("echo '[notify.slack]' > kernelwatch.toml; kernelwatch check --notify")
    reader.run("tar xf ~/clone/kernelwatch/demo/history.tar.xz run029")
    reader.run("kernelwatch ingest run029 --benchmark demo --runner h100 --revision fix --time 2026-12-26")
    printed = reader.run("kernelwatch check --notify")
    assert reader.status == 0, printed
    assert [body["text"].split()[0] for body in slack.bodies[:2]] == ["[critical]", "[resolved]"]


def test_a_fast_rerun_of_the_same_revision_resolves_a_spike(cli):
    with tarfile.open(REPOSITORY / "kernelwatch/demo/history.tar.xz") as archive:
        archive.extractall(filter="data")
    cli("ingest", "--each", *(f"run0{n}" for n in (*range(21, 29), 30)), "--benchmark", "demo")
    cli("check", expect=1)
    cli("ingest", "run029", "--benchmark", "demo", "--revision", "run030", "--time", "2026-12-26")
    cli("check")
