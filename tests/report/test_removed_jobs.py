"""A job that was removed raises no alarm. One that is only missing from this configuration still does."""

import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


def page(cli, *options):
    cli("report", *options)
    return Path("kernelwatch-report.html").read_text(encoding="utf-8")


def test_the_job_of_another_configuration_goes_stale_and_fails(cli, site, slack):
    site.save(notify={"slack": {}, "stale_after": "0.001s"}).runner("gpu").job(command=site.replay())
    shutil.copy("kernelwatch.toml", "other.toml")
    site.job(command="false")
    failing = Path("kernelwatch.toml").read_text()
    site.save(jobs={}).job("second", command=site.replay())
    cli("collect", "--config", "other.toml")

    assert "stale since" in page(cli) and ">retired<" not in page(cli)
    assert 'stale_timestamp_seconds{benchmark="bench"' in cli("metrics").out
    cli("check", "--notify")
    assert "bench on gpu" in str(slack.bodies)

    Path("other.toml").write_text(failing)
    cli("collect", "--config", "other.toml", expect=2)
    assert "1 failed collection" in page(cli)


def test_a_job_that_is_renamed_or_moves_to_another_configuration_is_still_awaited(cli, site):
    site.save(notify={"stale_after": "0.001s"}).runner("gpu").job(command=site.replay())
    cli("collect")
    site.save(jobs={}).job("renamed", benchmark="bench", command=site.replay())
    assert "stale since" in page(cli)

    shutil.copy("kernelwatch.toml", "other.toml")
    site.save(jobs={})
    assert ">retired<" in page(cli)
    cli("collect", "--config", "other.toml")
    assert "stale since" in page(cli)

    Path(".kernelwatch/settings/jobs.json").write_text("{")
    assert "stale since" in page(cli)


def test_a_configuration_is_the_same_through_a_link_to_its_folder(cli, site):
    site.save(notify={"stale_after": "0.001s"}).runner("gpu").job(command=site.replay())
    cli("collect")
    site.save(jobs={})
    Path("home").symlink_to(Path.cwd())
    assert ">retired<" in page(cli, "--config", "home/kernelwatch.toml")


def test_a_removed_job_that_the_store_never_listed_is_retired_by_putting_it_back_once(cli, site):
    site.save(notify={"stale_after": "0.001s"}).runner("gpu").job(command=site.replay())
    cli("collect")
    site.save(jobs={})
    Path(".kernelwatch/settings/jobs.json").unlink()
    assert "stale since" in page(cli)

    site.job(command=site.replay())
    cli("check")
    site.save(jobs={})
    assert ">retired<" in page(cli)
