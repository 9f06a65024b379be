import contextlib
import dataclasses
import os
import signal

import psutil
import pytest
import sweeps

from domainshift import data, runs
from domainshift.recipes import ADDA, ERM
from domainshift.runs import local, resources, scheduler
from domainshift.runs.job import Crew, Ended, Finished


def recorded(folder):
    return sorted(path.stem for path in folder.glob("records/*.json"))


def test_workers_share_the_cores_and_a_killed_one_is_named_and_replaced(tmp_path):
    fates = ["dies", "", "diverges"]
    driver = sweeps.start(tmp_path, fates, "--workers=2")
    printed, error = driver.communicate()
    plan = sweeps.plan(fates)
    assert driver.returncode == 1 and "Traceback" not in error
    assert f"Error: {plan[2]}: Training stopped at step" in error
    assert recorded(tmp_path) == sorted(run.key for run in plan[:2])
    assert not list(tmp_path.glob("records/*.checkpoints"))

    attempts = sweeps.attempts(tmp_path)
    assert [seed for seed, _ in attempts] == [1, 1, 2, 3]
    lost = [f"Worker process {pid} was killed by signal 9 during {plan[0]}." for _, pid in attempts]
    assert any(line in printed for line in lost[:2])
    cores = sorted(os.sched_getaffinity(0))
    halves = [cores[: len(cores) // 2] or cores, cores[len(cores) // 2 :]]
    notes = {path.read_text().split(" ", 1)[1] for path in tmp_path.glob("notes/*")}
    assert notes == set(map(str, halves))


@pytest.mark.parametrize("stop", ["Ctrl-C", "kill"])
def test_no_worker_outlives_its_driver(stop, tmp_path):
    # The second run is another process's, so that only one worker has to start.
    fates = ["hangs", ""]
    with runs.Store(tmp_path / "records").claim(sweeps.plan(fates)[1]):
        driver = sweeps.start(tmp_path, fates, "--workers=2")
        assert "    [1] hanging\n" in driver.stdout
        ((_, worker),) = sweeps.attempts(tmp_path)
        assert worker in [child.pid for child in driver.children()]
        if stop == "kill":
            driver.kill()
        else:
            os.killpg(driver.pid, signal.SIGINT)
        _, error = driver.communicate(timeout=120)  # every worker holds these pipes open
    assert (driver.returncode, error) == ((-9, "") if stop == "kill" else (130, "Stopped.\n"))
    assert recorded(tmp_path) == []


def test_separate_processes_on_one_folder_do_each_run_once(tmp_path):
    fates = [""] * 3
    drivers = [sweeps.start(tmp_path, fates, "--workers=1") for _ in range(2)]
    for driver in drivers:
        _, error = driver.communicate()
        assert driver.returncode == 0, error
    seeds, processes = zip(*sweeps.attempts(tmp_path), strict=True)
    assert seeds == (1, 2, 3)
    assert set(processes) == {driver.pid for driver in drivers}
    assert recorded(tmp_path) == sorted(run.key for run in sweeps.plan(fates))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Crashing(ERM):
    def __reduce__(self):
        return os._exit, (3,)


def test_a_run_that_keeps_killing_its_worker_stops_the_plan(tmp_path, capsys):
    first, second = sweeps.plan(["", ""])
    store, crashing = runs.Store(tmp_path), runs.Run(Crashing(), first.benchmark)
    message = r"Worker process \d+ exited with status 3, on the last of 3 attempts at .*ERM"
    with store.claim(second), pytest.raises(ChildProcessError, match=message):
        runs.run_all([crashing, second], store, executor=runs.Local(2))
    assert capsys.readouterr().out.count("Trying again.") == 2
    with store.claim(crashing) as is_free:
        assert is_free


def test_runs_that_share_a_source_model_go_to_one_worker(tmp_path):
    source = data.make_moons(8, 0, seed=0)
    targets = [data.make_moons(8, degrees, seed=0).unlabelled for degrees in (10, 20)]
    plan = [
        runs.Run(ADDA(seed=seed), runs.Benchmark(source, {}, target))
        for seed in (0, 1)
        for target in targets
    ]
    seeds = {0: [], 1: []}

    @dataclasses.dataclass
    class Noting:
        place: int

        def do(self, job, tell):
            seeds[self.place] += [run.recipe.seed for run in job.runs]
            tell(Finished(job.runs[0].key, FloatingPointError()))
            tell(Ended())

        def stop(self):
            pass

    class Two:
        def crew(self, runs):
            return contextlib.nullcontext(Crew(lambda: 2, Noting))

    ended = [run for run, _ in scheduler.outcomes(plan, Two(), None, tmp_path)]
    assert len(ended) == 4 and set(ended) == set(plan)
    # A worker that runs out of its own takes over the other's, so only that much is certain.
    assert (seeds[0][0], seeds[1][0]) == (0, 1)
    assert seeds[0] == sorted(seeds[0]) and seeds[1] == sorted(seeds[1], reverse=True)


@pytest.mark.parametrize(
    ("cores", "gigabytes", "count", "large", "expected"),
    [
        (4, 64, 9, False, 4),
        (16, 64, 3, False, 3),
        (16, 13, 9, False, 6),
        (16, 13, 9, True, 2),
        (16, 1, 9, False, 1),
        (16, 64, 1, False, 1),
    ],
)
def test_the_default_count_fits_cores_memory_and_runs(
    cores, gigabytes, count, large, expected, monkeypatch
):
    from feature_model import backend

    monkeypatch.setattr(resources, "usable_cores", lambda: cores)
    monkeypatch.setattr(resources, "free_bytes", lambda: gigabytes * 10**9)
    (run,) = sweeps.plan([""])
    if large:
        run = runs.Run(dataclasses.replace(run.recipe, network="resnet50"), run.benchmark)
    plan = [run.with_seed(seed) for seed in range(count)]
    monkeypatch.setattr(backend, "on_cpu", lambda: True)
    assert runs.Local().count(plan) == expected
    monkeypatch.setattr(backend, "on_cpu", lambda: False)
    assert runs.Local().count(plan) == 1


def test_a_containers_limit_caps_the_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "CGROUPS", tmp_path)
    (tmp_path / "memory.max").write_text(f"{psutil.Process().memory_info().rss + 10**8}\n")
    assert resources.free_bytes() == pytest.approx(10**8, rel=0.1)


def test_shares_cover_the_cores_once():
    assert [local.share([2, 3, 5, 7, 8], at, 3) for at in range(3)] == [[2], [3, 5], [7, 8]]
    assert [local.share([2, 3], at, 4) for at in range(4)] == [[2], [2], [3], [3]]
