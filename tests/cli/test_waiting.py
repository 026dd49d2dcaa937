from pathlib import Path

import pytest

from tests.report.models import model, model_history
from tests.support.histories import History, brief, five_kernels
from tests.support.waiting import SPIKY, waiting_history

PREFIX = "Waiting for another run: "


def waiting(cli, *options):
    lines = cli("check", *options, expect=None).out.splitlines()
    return [line.removeprefix(PREFIX) for line in lines if line.startswith(PREFIX)]


def spiky(*latest, names="k", **group):
    """The kernels in `names` have had a spike, and `steady` has not. `latest` gives each later run's levels."""
    history = History(0, **group)
    for levels in [*(dict.fromkeys(names, level) for level in SPIKY), *latest]:
        levels = dict.fromkeys(names, 10) | {"steady": 5} | levels
        history.add(*(history.kernel(name, level) for name, level in levels.items()))
    return history


def test_a_slow_run_is_told_without_failing_and_without_a_message(cli, slack):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    waiting_history()
    line = f"{PREFIX}k (bench on gpu) was 2.00× slower at r17."
    assert cli("check", "--notify").out == f"{line}\n0 open findings in 18 runs, and 1 slow run waiting.\n"
    assert not slack.bodies
    for_programs = cli("check", "--format", "json")
    assert for_programs.json() == [] and line in for_programs.err
    assert len(cli("check", "--format", "csv").out.splitlines()) == 1


@pytest.mark.parametrize("purpose", ["regular", "confirmation"])
def test_it_waits_until_a_later_run_clears_or_raises_it(cli, purpose):
    cleared, raised = (waiting_history(runner=runner) for runner in ("cleared", "raised"))
    assert len(waiting(cli)) == 2
    cleared.add(cleared.kernel("k", 10), cleared.kernel("steady", 5), purpose=purpose)
    assert cli("check", "--runner", "cleared").out == "0 open findings in 19 runs.\n"
    for _ in range(6):
        raised.add(raised.kernel("k", 20), raised.kernel("steady", 5), purpose=purpose)
        assert len(waiting(cli)) + len(cli.findings()) == 1
    assert brief(cli.findings(), "runner", "subject") == [("raised", "k")]


def test_a_run_that_is_not_judged_clears_nothing(cli):
    history = waiting_history()
    history.add(history.kernel("k", 10), history.kernel("steady", 5), purpose="bisect")
    assert len(waiting(cli)) == 1
    cli("exclude", history.run_ids[-2])
    assert waiting(cli) == []


def test_a_disturbed_run_is_no_slow_run(cli):
    history = History()
    for shared in (1,) * 8 + (2,):
        five_kernels(history, shared)
    assert "disturbed" in cli("check").err and waiting(cli) == []


def test_a_small_step_that_was_raised_does_not_wait_even_once_accepted(cli):
    History().levels(*[10] * 12, 12)
    (finding,) = cli.findings()
    assert "k" in cli.sql("SELECT suspects FROM runs WHERE revision = 'r12'")[0][0]
    assert waiting(cli) == []
    cli("accept", finding["id"])
    assert waiting(cli) == []


def test_a_finding_on_another_kernel_hides_only_the_total(cli):
    spiky({"steady": 10}, {"k": 20, "steady": 10})
    assert brief(cli.findings(), "subject") == [("steady",)]
    assert waiting(cli) == ["k (bench on gpu) was 2.00× slower at r18."]


def test_many_subjects_and_groups_stay_short(cli):
    spiky({"a": 17, "b": 20, "c": 19, "d": 18, "e": 16}, names="abcde", runner="wide")
    for number in range(6):
        waiting_history(18 - number / 2, runner=f"n{number}")
    lines = waiting(cli)
    assert lines[0] == "b (bench on wide) was 2.00× slower at r17; also c 1.90×, d 1.80× and 2 more."
    assert lines[4:] == [
        "k (bench on n3) was 1.65× slower at r17.",
        "2 more slow runs, which --benchmark and --runner show.",
    ]
    assert waiting(cli, "--runner", "n5") == ["k (bench on n5) was 1.55× slower at r17."]


def test_a_kernel_stands_for_its_operator_and_range(cli):
    model_history(*(model(("gemm", level)) for level in (*SPIKY, 20)))
    assert waiting(cli) == ["gemm (bench on gpu) was 2.00× slower at r17."]


def test_an_operator_stands_for_its_range_if_no_kernel_does(cli):
    split = [*model(("other_gemm", 8)), ("forward", "aten::mm", "split_k", 2.4)]
    model_history(*[model()] * 17, split)
    assert waiting(cli) == ["operator aten::mm (bench on gpu) was 1.04× slower at r17."]


@pytest.mark.parametrize(("operator", "is_covered"), [("aten::mm", True), ("aten::sum", False)])
def test_an_operators_finding_covers_only_the_kernels_within_it(cli, operator, is_covered):
    def run(level, *matrix):
        return [*model(*matrix), ("forward", operator, "spiky", level / 10)]

    model_history(*map(run, SPIKY), run(20, ("other_gemm", 30)))
    assert brief(cli.findings(), "subject") == [("aten::mm",)]
    assert waiting(cli) == ([] if is_covered else ["spiky (bench on gpu) was 2.00× slower at r17."])


def test_a_kernel_that_is_not_watched_does_not_wait(cli):
    Path("kernelwatch.toml").write_text('[[detection.override]]\nkernel = "k"\nwatch = false')
    waiting_history()
    assert waiting(cli) == []
