"""One thread, two threads and a cluster of worker processes give identical results."""

import json
import os
import signal
import time
from functools import partial

import pytest

import forreal
from forreal._utils import parallel, progress
from forreal._utils.seeds import check_seed
from forreal.cli.main import run_command_line
from forreal.errors import use_option_style

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    # With no dashboard, the scheduler still serves its health pages, so those are bound too.
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, scheduler_kwargs=http, **settings
    ) as local_cluster:
        yield local_cluster


@pytest.fixture(scope="module")
def log():
    scenario = forreal.Scenario(
        students=80,
        items={"count": 24, "skills": 4},
        answers={"model": "bkt", "prior": 0.3, "learn": 0.2},
    )
    return forreal.simulate(scenario, "random", seed=1).log


ANALYSES = {
    "fit": partial(forreal.fit, model="forget"),
    "evaluate": partial(forreal.evaluate, realism=False),
    "check": partial(forreal.check, twins=99, seed=3),
    "difficulty": forreal.difficulty,
    "race": lambda _, **workers: forreal.race(
        "step", "periodic:20", runs=4, students=40, **workers
    ),
}


@pytest.mark.parametrize("name", ANALYSES)
def test_threads_and_a_cluster_agree(cluster, log, name):
    analysis = partial(ANALYSES[name], log)
    expected = analysis(jobs=1).to_json()
    assert analysis(jobs=2).to_json() == expected
    assert analysis(scheduler=cluster.scheduler_address).to_json() == expected


def test_workers_read_parquet_partitions_themselves(cluster, log, tmp_path, capsys, monkeypatch):
    log.to_frame().write_parquet(tmp_path, partition_by="skill")
    monkeypatch.delattr("forreal.io.partitioned.extract_attempts")  # in this process only
    assert (
        run_command_line(["fit", str(tmp_path), "--scheduler", cluster.scheduler_address, "--json"])
        == 0
    )
    assert json.loads(capsys.readouterr().out) == json.loads(forreal.fit(log).to_json())


def test_worker_error_keeps_its_type_and_option_style(cluster):
    with (
        parallel.parallel_config(scheduler=cluster.scheduler_address),
        use_option_style("flag"),
        pytest.raises(forreal.InputError, match="--seed must be"),
    ):
        parallel.parallel_map(check_seed, [-1])


class WorkerKiller:
    """Kills one of the cluster's workers as soon as the first task of a run is done."""

    def __init__(self, pid):
        self.pid, self.remaining_task_count = pid, None

    def start_task(self, label, total):
        return total or 0

    def advance_task(self, total, step_count):
        if self.remaining_task_count is None and total > step_count:
            self.remaining_task_count = total - step_count
            os.kill(self.pid, signal.SIGKILL)

    def stop_task(self, total): ...
    def show_notice(self, message): ...


def test_killed_worker_does_not_change_the_result(cluster, monkeypatch):
    race = partial(forreal.race, "step", ["periodic:20", "random"], runs=12, students=200)
    expected = race(jobs=1).to_json()
    worker = cluster.workers[0]
    killer = WorkerKiller(worker.pid)
    monkeypatch.setattr(progress, "listeners", [killer])
    assert race(scheduler=cluster.scheduler_address).to_json() == expected
    assert killer.remaining_task_count > 1
    deadline = time.monotonic() + 30
    while worker.pid == killer.pid and time.monotonic() < deadline:
        time.sleep(0.05)
    assert worker.pid != killer.pid
