import pytest


@pytest.fixture
def suite(site):
    site.runner("mi250").runner("mi300").runner("h100")
    for job in ("rand-a", "rand-b", "fft"):
        site.job(job, command=site.replay(), matrix={"size": [1, 12, 2]})


def test_jobs_runners_and_variants_are_chosen_by_patterns(cli, site, suite):
    tasks = site.collector().plan_by_hand(["rand-*", "rand-a"], "mi?00", "size=1*")
    assert [(task.order.name, task.order.runner, task.order.variant) for task in tasks] == [
        (job, "mi300", variant) for job in ("rand-a", "rand-b") for variant in ("size=1", "size=12")
    ]
    rows = cli("collect", "f*", "--runner", "h*", "--variant", "*=2", "--format", "json").json()
    assert [(row["job"], row["runner"], row["variant"]) for row in rows] == [("fft", "h100", "size=2")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fft", "blas*"], "no job is called 'blas*'; there are: rand-a, rand-b, fft"),
        (["--runner", "a100*"], "no job has that runner and variant"),
        (["--variant", "size"], "no job has that runner and variant"),
    ],
)
def test_a_pattern_that_matches_nothing_runs_nothing(cli, site, suite, arguments, message):
    assert message in cli("collect", *arguments, expect=2).err
    assert site.collector().ledger.outcomes.names() == []
