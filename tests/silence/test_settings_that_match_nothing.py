from pathlib import Path

import pytest

from tests.support.histories import History

SLACK = '[notify.slack]\nwebhook_url_env = "SLACK_WEBHOOK_URL"\n'
PAIR = '[[pair]]\nbenchmark = "bench"\n'


@pytest.fixture
def store():
    for variant in "omp", "hip":
        History(variant=variant).levels(10, 10)
    History(benchmark="other", runner="h100", variant="omp").levels(10)


def warnings(cli, text):
    Path("kernelwatch.toml").write_text(text)
    return [line.removeprefix("WARNING ") for line in cli("doctor").out.splitlines() if "WARNING" in line]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (SLACK + 'benchmarks = ["*", "bnech*"]', "channel slack: no benchmark matches 'bnech*'"),
        (SLACK + 'runners = "gpu"', "routes: no channel gets alerts for other"),
        (SLACK + 'benchmarks = "bench"\nrunners = "h100"', "channel slack: none of its benchmarks runs on"),
        ('[[alias]]\nkernel = "x"\nmatch = ["k", "fule*"]', "alias[1]: match 'fule*' matches nothing"),
        ('[[alias]]\nkernel = "x"\nmatch = "k"\nbenchmark = "b"', "alias[1]: no benchmark matches 'b'"),
        ('[[figure]]\nname = "x"\npattern = "(1)"\nbenchmark = "b"', "figure[1]: no benchmark matches 'b'"),
        ('[[detection.override]]\nkernel = "K"\nwatch = false', "detection.override[1]: kernel 'K' matches"),
        (
            '[[detection.override]]\nrunner = "mi*"\nmin_change = 0.2',
            "detection.override[1]: no runner matches",
        ),
        (
            PAIR + 'variant = "omp"\nreference = "HIP"',
            "pair[1]: no variant is called 'HIP'; there are: hip, omp",
        ),
        (PAIR + 'variant = "omp"\nreference = "hip"\nsubject = "q"', "pair[1]: subject 'q' matches nothing"),
    ],
)
def test_doctor_names_what_matches_nothing(cli, slack, store, text, said):
    assert warnings(cli, text)[0].startswith(said)
    assert ("ready" in cli("doctor").out) == said.startswith("routes")


def test_a_pair_whose_variants_never_meet(cli):
    History(variant="omp", runner="a").levels(10)
    History(variant="hip", runner="b").levels(10)
    assert "no runs to compare" in warnings(cli, PAIR + 'variant = "omp"\nreference = "hip"')[0]


def test_settings_that_work_get_no_warning(cli, slack, store):
    text = f"""{SLACK}benchmarks = ["bench", "oth*"]
{PAIR}variant = "omp"
reference = "hip"
subject = "fuel"
[[alias]]
kernel = "fuel"
match = "k"
[[detection.override]]
kernel = "steady"
watch = false
[[detection.override]]
kernel = "kernel time"
min_change = 0.1
"""
    assert warnings(cli, text) == []


@pytest.mark.parametrize("subject", ["GPU idle time", "kernel time"])
def test_an_override_is_not_blamed_for_what_it_keeps_from_being_judged(cli, store, subject):
    assert warnings(cli, f'[[detection.override]]\nkernel = "{subject}"\nwatch = false') == []


def test_an_alias_for_a_name_that_tells_namesakes_apart(cli):
    history = History()
    history.add(*(history.kernel(f"__omp_offloading_1_2_solve_l{line}", 10) for line in (10, 20)))
    [(name,)] = cli.sql("SELECT kernel FROM kernel_stats WHERE line = 20")
    assert name != "solve"
    assert warnings(cli, f'[[alias]]\nkernel = "x"\nmatch = "{name}"') == []
    assert cli.sql("SELECT line FROM kernel_stats WHERE kernel = 'x'") == [(20,)]


def test_nothing_is_said_before_there_is_anything_to_match(cli, slack):
    assert warnings(cli, SLACK + 'benchmarks = "b"\n[[alias]]\nkernel = "x"\nmatch = "k"') == []


def test_whoever_sends_alerts_hears_of_a_route_to_nowhere(cli, slack, store):
    Path("kernelwatch.toml").write_text(SLACK + 'benchmarks = "bnech"')
    assert "no benchmark matches 'bnech'" in cli("check", "--notify").err
