import runpy


def test_real_noise_with_planted_steps(shared):
    scorer = runpy.run_path(str(shared / "series" / "score.py"))
    score = scorer["score"](scorer["product"], shared / "series" / "replay.jsonl.gz")
    assert score.pop("false_per_1000") <= 0.6
    assert sum(step["caught"] for step in score.values()) >= 178
    assert score["x1.1"]["median_runs"] <= 3
    assert score["x2"]["median_runs"] == 1
