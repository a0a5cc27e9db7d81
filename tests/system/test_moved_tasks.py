"""Tasks that are moved to another CPU after they fell asleep, which can happen from Linux 6.12."""
import os
import pathlib
import re
import time

import pytest

from sleepers import BLOCK, LOCKS
from support import wait_for

CPUS = sorted(os.sched_getaffinity(0))[:2]
HELD_SECONDS = 1.5
# A date from /proc may be this far off.
TOLERANCE_US = 100_000

pytestmark = pytest.mark.skipif(len(CPUS) < 2, reason="there is no other CPU to move a task to")


def has_lost_its_clock(pid):
    return re.search(r"se\.exec_start +: +0\.0+\n", pathlib.Path(f"/proc/{pid}/sched").read_text())


@pytest.fixture
def moved(scenes, spawn):
    """Starts tasks that have had more than their share of a busy CPU, and so stay queued after they fall asleep."""
    for cpu in CPUS:
        spawn("taskset", "-c", cpu, "sh", "-c", "while :; do :; done")

    def start(sleep, frame, here, there):
        process = scenes.python(f"f = keep('{scenes.lock_file}'); os.sched_setaffinity(0, [{here}]); os.nice(19)\n"
                                "ready(); end = time.thread_time() + 0.002\n"
                                f"while time.thread_time() < end: pass\n{sleep}")
        wait_for(lambda: frame in pathlib.Path(f"/proc/{process.pid}/stack").read_text(), "the task to fall asleep")
        os.sched_setaffinity(process.pid, [there])
        return process

    def start_several(sleep, frame):
        processes = [start(sleep, frame, *way) for way in (CPUS, CPUS[::-1]) * 2]
        if not any(has_lost_its_clock(process.pid) for process in processes):
            pytest.skip("the kernel moved none of the sleepers")
        return processes
    return start_several


def test_a_moved_sleeper_is_found(recorder, scenes, moved, engine):
    run = recorder(engine)
    scenes.holder(then=BLOCK)
    waiters = {process.pid for process in moved(LOCKS["flock"], "lock_inode_wait")}
    wait_for(lambda: waiters <= {task["tid"] for record in run.records("begin") for task in record["tasks"]
                                 if task["cause"] == "file-lock"}, "every waiter to be recorded")


@pytest.mark.parametrize("engine, period", [("proc", "50ms"), ("bpf", "50ms"), ("bpf", "1h")])
def test_a_moved_wait_is_neither_lost_nor_lengthened(recorder, moved, engine, period):
    run = recorder(engine, f"[sample]\nperiod = {period}\n[incident]\nafter = 1h\n")
    wait_for(lambda: run.records("sample"), "the first sample")
    began = time.monotonic()
    processes = moved(BLOCK, "kernel_clone")
    tids = {process.pid for process in processes}
    time.sleep(HELD_SECONDS)
    if period != "1h":
        run.samples(3)
    for process in processes:
        process.stdin.close()
        assert [process.stdout.readline(), process.stdout.readline()] == [b"ready\n", b"released\n"]
    run.stop()
    most_us = (time.monotonic() - began) * 1e6

    waits = [wait for wait in run.report()["longest_waits"] if wait["tid"] in tids and wait["syscall"] == "vfork"]
    assert {wait["tid"] for wait in waits} == tids
    assert max(wait["waited_us"] for wait in waits) <= most_us + TOLERANCE_US
    if engine == "bpf":
        assert min(wait["waited_us"] for wait in waits) >= HELD_SECONDS * 1e6 / 2
