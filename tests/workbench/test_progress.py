from unittest import mock

from domainshift import data, recipes, runs
from domainshift.runs import progress


def test_the_time_left_follows_a_run_that_is_slower_than_the_earlier_ones(monkeypatch):
    clock = mock.Mock(**{"monotonic.return_value": 0})
    monkeypatch.setattr(progress, "time", clock)
    benchmark = runs.Benchmark(data.load_source("sample"), {})
    quick, slow = (runs.Run(recipes.ERM(steps=steps), benchmark) for steps in (9000, 1000))
    tracker = progress.Tracker([quick, slow])

    tracker.start(quick)
    clock.monotonic.return_value = 5
    tracker.step(quick, 5000)
    assert tracker.time_left() == ", about 0:00:05 left in all"

    clock.monotonic.return_value = 9
    tracker.finish(quick, "done")
    tracker.start(slow)
    clock.monotonic.return_value = 209
    tracker.step(slow, 200)
    assert tracker.time_left() == ", about 0:13:20 left in all"
