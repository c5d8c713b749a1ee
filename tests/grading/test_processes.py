import os
import signal
from contextlib import closing

import pytest

from cleanstretch.grading.jobs import HERE, Jobs, Task
from cleanstretch.grading.processes import usual_count
from cleanstretch.model.errors import CleanstretchError

V2, V1 = "0::/pods/one\n", "4:memory:/docker/one\n2:cpu,cpuacct:/docker/one\n"


@pytest.mark.parametrize(
    ("cores", "groups", "files", "expected"),
    [
        (6, None, {}, 6),
        (64, V2, {"pods/one/cpu.max": "max 100000", "pods/one/memory.max": "max"}, 16),
        (64, V2, {"pods/one/cpu.max": "400000 100000"}, 4),
        (64, V2, {"pods/one/cpu.max": "max 100000", "pods/cpu.max": "250000 100000"}, 3),
        (64, V2, {"cpu.max": "20000 100000"}, 1),
        (2, V2, {"cpu.max": "800000 100000"}, 2),
        (64, V2, {"memory.max": str(1 << 30)}, 2),
        (8, V1, {"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 8),
        (8, V1, {"cpu,cpuacct/cpu.cfs_quota_us": "200000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 2),
        (8, V1, {"memory/docker/one/memory.limit_in_bytes": str(256 << 20)}, 1),
    ],
)
def test_the_usual_count_keeps_to_affinity_and_limits(tmp_path, monkeypatch, cores, groups, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n" * (not text.endswith("\n")))
    assert usual_count(tmp_path) == expected


forks = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


@forks
def test_jobs_keep_the_order_and_the_affinity_and_leave_what_raises_to_the_caller():
    with closing(Jobs(lambda number: 6000 // number, 3)) as jobs:
        done = list(jobs.ahead(range(2000), lambda number: Task(number, 40, number // 7)))
    assert done == [(0, HERE, None), *((one, one // 7 % 3, 6000 // one) for one in range(1, 2000))]


@forks
def test_by_default_jobs_begin_once_the_input_has_proved_large(monkeypatch):
    monkeypatch.setattr("cleanstretch.grading.jobs.usual_count", lambda: 2)
    with closing(Jobs(str, None)) as jobs:
        places = [job for _, job, _ in jobs.ahead(range(8), lambda number: Task(number, 500))]
    assert (places[:3], set(places[3:])) == ([HERE] * 3, {0, 1})


@forks
def test_a_job_that_is_killed_is_an_error():
    jobs = Jobs(lambda _: os.kill(os.getpid(), signal.SIGKILL), 2)
    with closing(jobs), pytest.raises(CleanstretchError, match="job was killed"):
        list(jobs.ahead(range(9), lambda number: Task(number, 1)))
