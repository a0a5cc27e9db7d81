"""What the recorder writes about real tasks."""
import os
import pathlib
import re
import signal
import stat
import time

from support import FIXTURES, kstacks_json, seconds, threads_in, wait_for

HOSTILE_NAME = b"a) D\n\x1b[2J\xff\xc3\xa9"


def test_a_stuck_task_is_written_with_its_ps_line_and_stack(recorder, blocked, engine):
    recording = recorder(engine)
    task = blocked("--", "--password=hunter2", "plain")
    stack = pathlib.Path(f"/proc/{task.pid}/stack").read_text()
    recording.incidents()
    task.stdin.close()
    (incident,) = recording.incidents(closed=True)
    recording.stop()

    assert (incident["cause"], incident["kind"], incident["peak_tasks"]) == ("process-wait", "stuck", 1)
    (stuck,) = [t for t in incident["tasks"] if t["tid"] == task.pid]
    assert (stuck["user"], stuck["ppid"], stuck["syscall"]) == ("root", os.getpid(), "vfork")
    assert stuck["blocked_by"]["tid"] == incident["culprit"]["tid"] and incident["culprit"]["ppid"] == task.pid
    text = recording.text()
    assert re.search(r"^UID +PID +PPID +C STIME TTY +TIME CMD$", text, re.M)
    ps_line = rf"^root +{task.pid} +{os.getpid()} +\d+ \d\d:\d\d \S+ +00:00:00 \S+/blocked .* plain$"
    assert re.search(ps_line, text, re.M)
    assert stack in text
    for path in recording.logs.glob("*.*"):
        assert stat.S_IMODE(path.stat().st_mode) == 0o640
        assert b"hunter2" not in path.read_bytes()
    assert "--password=" in text


def test_a_long_wait_is_written_at_widening_reminders(recorder, blocked, engine):
    task = blocked()
    recording = recorder(engine, "[sample]\nperiod = 10ms\n[incident]\nafter = 100ms\n")
    wait_for(lambda: len(recording.records("still")) >= 4, "four reminders")
    task.stdin.close()
    wait_for(lambda: recording.records("end"), "the end of the wait")
    recording.stop()
    assert len(recording.records("still")) < len(recording.records("sample")) / 3
    assert recording.text().count(" begin comm=blocked ") in (1, 2)  # the parent, and the child that it waits for


def test_equal_stacks_are_grouped_and_are_one_incident(recorder, blocked, engine):
    task = blocked(threads=300)
    recording = recorder(engine)
    wait_for(lambda: recording.incidents()[0]["peak_tasks"] == 300, "all threads")
    recording.stop()
    (incident,) = recording.report()["incidents"]
    assert {t["tid"] for t in incident["tasks"] if t["state"] == "D"} == set(threads_in(task.pid, "D"))
    assert incident["end"] is None
    assert recording.text().count("[<0>] kernel_clone") < 100


def test_many_short_waits_are_slow_and_never_stuck(recorder, spawn, engine):
    recording = recorder(engine, "[incident]\nafter = 2s\n")
    task = spawn(FIXTURES / "blocked", "-l", 30)
    recording.incidents()
    task.kill()
    incidents = recording.incidents(closed=True)
    assert {(i["kind"], i["cause"]) for i in incidents} == {("slow", "process-wait")}
    assert any(t.get("summed") for t in incidents[0]["tasks"]) and "waited_in_all=" in recording.text()


def test_a_busy_program_is_counted_and_written_but_is_no_incident(recorder, spawn, engine):
    busy = spawn("sh", "-c", "while :; do :; done", "busy-loop")
    recording = recorder(engine)
    wait_for(lambda: "busy-loop" in recording.text(), "the running task")
    wait_for(lambda: len(recording.records("change")) >= 2, "reminders in full")
    recording.samples(10)
    recording.stop()
    assert all(sample["running"] >= 1 for sample in recording.records("sample"))
    assert recording.report()["incidents"] == []
    assert recording.text().count(f" {busy.pid} ") < len(recording.records("sample")) / 2


def test_the_recorder_leaves_out_its_own_tasks(recorder, engine):
    recording = recorder(engine, "[sample]\nperiod = 10ms\n")
    recording.samples(100)
    recording.stop()
    assert "kstacks record" not in recording.text() and "kstacks-" not in recording.text()


def test_hostile_names_stay_text(recorder, blocked, engine):
    task = blocked("-n", HOSTILE_NAME, "--", b"\x1b]0;title\x07\nroot 1 0", "café")
    recording = recorder(engine)
    (incident,) = recording.incidents()
    recording.stop()
    (stuck,) = [t for t in incident["tasks"] if t["tid"] == task.pid]
    assert stuck["cmdline"][-2:] == ["\x1b]0;title\x07\nroot 1 0", "café"]
    for path in [*recording.logs.glob("*.*"), recording.errors]:
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f]|^root 1 0", path.read_bytes().decode(), re.M), path


def test_a_late_sample_is_a_gap(recorder):
    recording = recorder()
    recording.samples(2)
    recording.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: threads_in(recording.process.pid, "T"), "the recorder to stop")
    stopped = time.time()
    wait_for(lambda: time.time() > stopped + 0.5, "ten periods")
    recording.process.send_signal(signal.SIGCONT)
    recording.samples(2)
    assert any(seconds(gap["start"]) < stopped + 0.25 < seconds(gap["end"]) for gap in recording.report()["gaps"])


def test_an_incident_keeps_its_id_across_restarts(recorder, blocked, engine):
    task = blocked()
    first = recorder(engine)
    (before,) = first.incidents()
    first.stop()
    second = recorder(engine)
    wait_for(lambda: len({r["run"] for r in second.records("incident")}) == 2, "the second run to take it up")
    second.process.kill()
    second.process.wait()
    third = recorder(engine)
    wait_for(lambda: len({r["run"] for r in third.records("incident")}) == 3, "the third run to take it up")
    task.stdin.close()
    (after,) = third.incidents(closed=True)
    assert after["id"] == before["id"]
    assert abs(seconds(after["start"]) - seconds(before["start"])) < 0.1


def test_an_incident_that_ends_between_two_runs_is_closed(recorder, blocked):
    task = blocked()
    first = recorder()
    (before,) = first.incidents()
    first.stop()
    task.kill()
    task.wait()
    (after,) = recorder().incidents(closed=True)
    assert (after["id"], after["culprit"]["tid"]) == (before["id"], before["culprit"]["tid"])
    assert "while no recorder ran" in after["summary"]


def test_a_running_task_that_execs_gets_its_new_command_line(recorder, spawn, engine, tmp_path):
    script = tmp_path / "first"
    script.write_text(f"until [ -e {tmp_path}/go ]; do :; done; exec sha1sum /dev/zero")
    spawn("sh", script)
    recording = recorder(engine)
    wait_for(lambda: str(script) in recording.text(), "the shell")
    (tmp_path / "go").touch()
    wait_for(lambda: "sha1sum /dev/zero" in recording.text(), "the new program")


def test_a_new_mask_holds_for_open_waits(recorder, blocked):
    task = blocked("--", "--pin=4711SECRET")
    recording = recorder()
    recording.incidents()
    recording.configure("[privacy]\nmask_patterns = pin\n")
    recording.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "--pin=***" in recording.text(), "the masked command line")
    task.stdin.close()
    recording.incidents(closed=True)
    for name, mark in (("kstacks.log", "reason=reload"), ("kstacks.jsonl", '"reload"')):
        assert "4711SECRET" not in (recording.logs / name).read_text().split(mark)[1]


def test_ignored_tasks_are_logged_but_raise_nothing(recorder, blocked):
    blocked("-n", "backup-7", "--", "ignored-one")
    recording = recorder(config="[ignore]\nnames = backup-*\n")
    wait_for(lambda: len(recording.records("still")) >= 2, "the wait to pass `after`")
    assert recording.report()["incidents"] == [] and "ignored-one" in recording.text()


def test_user_stacks_are_taken_once_for_a_wait(recorder, blocked, engine):
    task = blocked()
    recording = recorder(engine, arguments=["--user-stacks"])
    wait_for(lambda: "wait_for_child" in recording.text(), "the user stack")
    recording.samples(20)
    (stuck,) = [t for t in recording.incidents()[0]["tasks"] if t["tid"] == task.pid]
    assert "wait_for_child" in stuck["user_stack"] and "main" in stuck["user_stack"]
    assert sum("wait_for_child" in str(r) for r in recording.records("begin") + recording.records("change")) <= 4


def test_the_load_is_split_among_the_programs_that_make_it(recorder, spawn, engine, tmp_path):
    """Four tasks share one CPU, so they wait for it three times as long as they run, or longer."""
    (tmp_path / "hog").symlink_to("/bin/sh")
    cpu = min(os.sched_getaffinity(0))
    hogs = [spawn(tmp_path / "hog", "-c", "while :; do :; done") for _ in range(4)]
    for hog in hogs:
        os.sched_setaffinity(hog.pid, {cpu})
    recording = recorder(engine)
    recording.samples(40)
    recording.stop()

    found = recording.report()
    use = found["activity"]["top_running"][0]
    recorded_us = found["samples"] * found["recordings"][0]["period_us"]
    assert use["comm"] == "hog" and "pid" not in use and 3.5 * recorded_us < use["runnable_us"] < 4.1 * recorded_us
    assert 0 < use["running_us"] < use["cpu_wait_us"] / 2
    assert found["recordings"][0]["cpus"] == os.cpu_count() and found["activity"]["load"]
    if os.path.exists("/proc/pressure/cpu"):
        assert max(point["cpu"] for point in found["activity"]["pressure"]) > 0
    then = kstacks_json("report", recording.logs, "--at", recording.records("sample")[-2]["time"])
    assert {hog.pid for hog in hogs} <= {task["tid"] for task in then["tasks"]}
