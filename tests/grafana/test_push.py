import ssl
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from kernelwatch.dashboards.grafana.annotations import Changes
from kernelwatch.dashboards.grafana.api import sync_annotations
from kernelwatch.dashboards.grafana.settings import GrafanaSettings
from kernelwatch.monitors.findings.finding import Finding
from tests.support.grafana import TOKEN, grafana_server
from tests.support.histories import History
from tests.support.needs import program

JANUARY_2, DAY = 1767312000000, 86400000
FINDING = Finding(
    id="f1", benchmark="bench", runner="gpu", variant="default", subject="k", kind="kernel", change="step",
    severity="critical", ratio=2, before=1, after=2, unit="s", first_bad_run="a", raised_run="a",
    raised_at=datetime(2026, 1, 2), raw_name="k",
)  # fmt: skip


def sync(grafana, *findings):
    return sync_annotations(GrafanaSettings(url=grafana.url), findings)


def test_push_without_a_store_installs_and_then_updates(cli, grafana, dashboards):
    result = cli("grafana", "push", "--url", f"{grafana.url}/")
    assert f"{grafana.url}/d/kernelwatch-overview" in result.out.splitlines()
    assert "no annotations" in result.err
    assert not Path(".kernelwatch").exists()
    Path("token").write_text(f"{TOKEN}\r\n")
    Path("kernelwatch.toml").write_text(
        f'[grafana]\nurl = "{grafana.url}"\nfolder = "GPUs"\ntoken_file = "token"'
    )
    cli("grafana", "push")
    assert grafana.folders == {"kernelwatch": "GPUs"}
    assert [saved["dashboard"] for saved in grafana.dashboards.values()] == list(dashboards.values())


def test_push_uses_a_folder_that_has_the_title_already(cli, grafana):
    grafana.folders["abc"] = "Kernelwatch"
    cli("grafana", "push", "--url", grafana.url)
    assert {saved["folderUid"] for saved in grafana.dashboards.values()} == set(grafana.folders) == {"abc"}


def test_a_findings_annotation_follows_it_until_its_run_is_excluded(cli, grafana):
    history = History().levels(10, 20)
    assert "1 added" in cli("grafana", "push", "--url", grafana.url, "--annotations-only").out
    assert not grafana.dashboards
    (note,) = grafana.find(["kernelwatch", "benchmark:bench", "subject:k", "open"])
    assert (note["time"], note["timeEnd"]) == (JANUARY_2, JANUARY_2)
    assert "Last good: r0 · First bad: r1" in note["text"]
    history.levels(20, 10, 10, 10)
    assert "0 added, 1 updated" in cli("grafana", "push", "--url", grafana.url).out
    (region,) = grafana.find(["resolved"])
    assert (region["id"], region["time"], region["timeEnd"]) == (note["id"], JANUARY_2, JANUARY_2 + 2 * DAY)
    for run_id in history.run_ids[1:3]:
        cli("exclude", run_id)
    assert "1 removed" in cli("grafana", "push", "--url", grafana.url).out
    assert not grafana.annotations


def test_annotations_follow_an_amended_benchmark_and_go_with_a_removed_one(cli, grafana):
    def push():
        return cli("grafana", "push", "--url", grafana.url, "--annotations-only").out

    History(benchmark="typo").levels(10, 20)
    push()
    cli("amend", "--from-benchmark", "typo", "--benchmark", "right")
    assert "0 added, 1 updated, 0 removed" in push() and grafana.find(["benchmark:right"])
    cli("remove", "--benchmark", "right")
    assert "1 removed" in push() and not grafana.annotations


@pytest.mark.parametrize("name", ["ns::k<a::b, 'c'>", " a: b ", "長" * 300, ":", "x" * 5000, "a\nb"])
def test_any_name_is_accepted_and_not_written_twice(grafana, name):
    finding = replace(FINDING, benchmark=name, runner=name, variant=name, subject=name)
    assert sync(grafana, finding) == Changes(added=1)
    assert sync(grafana, finding) == Changes()
    assert len(grafana.writes) == 1


def test_text_stays_text(grafana):
    sync(grafana, replace(FINDING, subject="<script>", evidence=["<img src=x> & co"], decision="<a>"))
    (note,) = grafana.annotations.values()
    assert note["text"].startswith("<b>&lt;script&gt;</b><br>")
    assert note["text"].endswith("<br>&lt;img src=x&gt; &amp; co<br>&lt;a&gt;")


def test_more_annotations_than_a_page_at_one_time_are_all_seen(grafana):
    sync(grafana, replace(FINDING, id="0"))
    (first,) = grafana.annotations.values()
    for number in range(1, 600):
        grafana.annotate(
            first | {"tags": [tag.replace("finding:0", f"finding:{number}") for tag in first["tags"]]}
        )
    assert sync(grafana, *(replace(FINDING, id=str(number)) for number in range(601))) == Changes(added=1)


def test_duplicates_go_while_other_peoples_annotations_stay(grafana):
    sync(grafana, FINDING, replace(FINDING, id="f2", benchmark="from another store"))
    grafana.annotate(grafana.annotations[1])
    grafana.annotate({"time": 1, "text": "new driver", "tags": ["kernelwatch"]})
    assert sync(grafana, FINDING, replace(FINDING, id="f3", severity="info")) == Changes(removed=1)
    assert list(grafana.annotations) == [1, 2, 4]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ((401, {}, {"message": "Invalid API key"}), "HTTP 401: Invalid API key: the token is wrong"),
        ((403, {}, {"message": f"{TOKEN}\nmay not"}), "Editor role"),
        ((502, {}, "<html>\nBad gateway"), "HTTP 502"),
        ((200, {"Content-Type": "text/html"}, "<html>Sign in"), "login page"),
        ((302, {"Location": "/login?state=1"}, ""), "redirects to /login;"),
    ],
)
def test_a_bad_answer_is_one_line_without_the_token(cli, grafana, reply, said):
    grafana.reply = reply
    (line,) = cli("grafana", "push", "--url", grafana.url, expect=2).err.splitlines()
    assert said in line
    assert TOKEN not in line


def test_what_is_missing_is_named(cli, grafana, monkeypatch):
    def error(url):
        return cli("grafana", "push", "--url", url, expect=2).err

    assert "give --url" in cli("grafana", "push", expect=2).err
    assert "http://" in error(grafana.url.removeprefix("http://"))
    assert "should look like" in error("http://127.0.0.1:port")
    assert "hunter2" not in error(grafana.url.replace("//", "//admin:hunter2@"))
    assert "root address" in error(f"{grafana.url}/d/abc")
    with grafana_server() as stopped:
        pass
    assert "refused" in error(stopped.url)
    monkeypatch.setenv("GRAFANA_TOKEN", f"{TOKEN}\nmore")
    assert "the token and no more" in error(grafana.url)
    monkeypatch.delenv("GRAFANA_TOKEN")
    assert "GRAFANA_TOKEN is empty" in error(grafana.url)
    monkeypatch.setitem(sys.modules, "grafana_client.api", None)
    assert "[grafana]" in error(grafana.url)


def test_the_certificate_is_verified(cli, monkeypatch):
    options = (
        "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key.pem -out ca.pem"
    )
    command = [program("openssl"), "req", *options.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("ca.pem", "key.pem")
    monkeypatch.setenv("GRAFANA_TOKEN", TOKEN)
    with grafana_server(tls) as grafana:
        assert "certificate verify failed" in cli("grafana", "push", "--url", grafana.url, expect=2).err
        Path("kernelwatch.toml").write_text('[grafana]\nca_file = "ca.pem"')
        cli("grafana", "push", "--url", grafana.url)
    assert len(grafana.dashboards) == 5
