"""Both engines against real tasks: the same results, and those of /proc and ps."""
import os
import pathlib
import pty
import shutil
import subprocess
import time

import pytest

from support import FIXTURES, KSTACKS, kstacks, kstacks_json, seconds, stack_in_proc, threads_in, wait_for

SAME_ON_BOTH = ["pid", "tid", "ppid", "uid", "comm", "state", "tty", "syscall", "kernel_stack", "blocked_by", "missing"]


def look(engine, *arguments, **options):
    found = kstacks_json("now", "--engine", engine, "--states", "D", *arguments, **options)
    return {task["tid"]: task for task in found["tasks"]}


def settled_child(pid, tid=None):
    """The vfork child of a thread, once it sleeps."""
    child = int(pathlib.Path(f"/proc/{pid}/task/{tid or pid}/children").read_text())
    wait_for(lambda: threads_in(child, "S"), "the child to sleep")
    return child


def test_engines_agree_with_each_other_and_with_proc(blocked):
    _, terminal = pty.openpty()
    process = blocked("-n", "a) D\n\\n\x1b[2J", threads=3, start_new_session=True,
                      preexec_fn=lambda: os.close(os.open(os.ttyname(terminal), os.O_RDWR)))
    tids = threads_in(process.pid, "D")
    children = {tid: settled_child(process.pid, tid) for tid in tids}
    bpf, proc = look("bpf"), look("proc")

    assert sorted(bpf) == sorted(proc) == sorted([*tids, *children.values()])
    for tid, task in bpf.items():
        assert {key: task.get(key) for key in SAME_ON_BOTH} == {key: proc[tid].get(key) for key in SAME_ON_BOTH}
        assert abs(seconds(task["started"]) - seconds(proc[tid]["started"])) < 0.5
        assert task["kernel_stack"] == stack_in_proc(tid)
        assert task["comm"] == "a) D\n\\n\x1b[2J"
        assert task["tty"] == os.ttyname(terminal).removeprefix("/dev/")
    for tid, child in children.items():
        assert (bpf[tid]["pid"], bpf[tid]["ppid"], bpf[tid]["state"]) == (process.pid, os.getpid(), "D")
        assert bpf[tid]["blocked_by"] == {"tid": child, "certainty": "owner", "kind": "vfork"}


def test_start_time_is_that_of_the_process(engine, blocked):
    before = time.time()
    process = blocked()
    after = time.time()
    assert before - 0.5 <= seconds(look(engine)[process.pid]["started"]) <= after + 0.5


def test_own_tasks_are_left_out(engine):
    tasks = kstacks_json("now", "--engine", engine)["tasks"]
    assert not [task for task in tasks if task["comm"].startswith("kstacks")]


def test_nested_namespace_is_shown_under_the_viewers_numbers(engine, spawn):
    outer = spawn("unshare", "--pid", "--fork", "--kill-child", FIXTURES / "blocked")
    assert outer.stdout.readline() == b"ready\n"
    pid = int(pathlib.Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    wait_for(lambda: threads_in(pid, "D"), "the fixture to block")
    child = settled_child(pid)
    task = look(engine)[pid]
    assert (task["pid"], task["ppid"], task["blocked_by"]["tid"]) == (pid, outer.pid, child)


def test_tasks_outside_the_namespace_are_not_shown(engine, blocked):
    blocked()
    inside = subprocess.check_output(["unshare", "--pid", "--fork", "--mount-proc", KSTACKS, "now", "--json",
                                      "--engine", engine], text=True)
    assert '"tid"' not in inside


def test_unprivileged_look_says_what_is_missing(blocked):
    process = blocked()
    program = shutil.copy(KSTACKS, "/run/kstacks-for-nobody")
    task = look("auto", executable=program, user="nobody")[process.pid]
    assert (task["state"], task["comm"], task["uid"]) == ("D", "blocked", 0)
    assert "needs root" in task["missing"]["kernel_stack"] and "needs root" in task["missing"]["syscall"]
    assert "needs root" in kstacks("now", "--engine", "bpf", status=1, executable=program, user="nobody").stderr


def test_bpf_loads_with_its_type_information():
    """libbpf goes on without it, but then the verifier of an older kernel takes a hundred times as long."""
    done = kstacks("now", "--engine", "bpf", env={**os.environ, "KSTACKS_DEBUG_BPF": "1"})
    assert "libbpf:" in done.stderr and "Error loading .BTF" not in done.stderr


@pytest.mark.parametrize("kind, certainty", [("mutex", "owner"), ("writer", "owner"), ("reader", "likely")])
def test_bpf_names_the_holder_of_a_lock(locks, kind, certainty):
    holder, waiters = locks(kind, 3)
    tasks = look("bpf")
    edge = {"tid": holder, "certainty": certainty, "kind": "mutex" if kind == "mutex" else "rwsem"}
    assert [tasks[pid]["blocked_by"] for pid in waiters] == [edge] * 3
    assert tasks[holder]["state"] == "S" and tasks[holder]["kernel_stack"] == stack_in_proc(holder)


def test_bpf_follows_a_chain_out_of_the_process(locks):
    holder, (middle, last) = locks("chain", 2)
    tasks = look("bpf", "-p", last)
    assert {tid: (task.get("blocked_by") or {}).get("tid") for tid, task in tasks.items()} == {
        last: middle, middle: holder, holder: None}
