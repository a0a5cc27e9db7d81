"""The trace of short stalls, on real waits of known length."""
import os
import pathlib
import re
import signal
import subprocess

import pytest

from support import FIXTURES, KSTACKS, kstacks, kstacks_json, seconds, threads_in, wait_for

TOLERANCE_US = 5000
NO_SAMPLES = "[sample]\nperiod = 1h\n"


def stall(threads, count, milliseconds, pause=0):
    """For each wait, by the id of the child that ended it: the thread, and the bounds of its true length."""
    done = subprocess.run([FIXTURES / "short_stalls", *map(str, (threads, count, milliseconds, pause))],
                          capture_output=True, text=True, check=True)
    rows = [list(map(int, line.split())) for line in done.stdout.splitlines()]
    assert len(rows) == threads * count
    return {child: (tid, least, most) for tid, child, least, most in rows}


def vforks(entries, comm="short_stalls"):
    """On a busy machine, a fixture may also wait long for a lock or a page."""
    return [entry for entry in entries if entry.get("comm") == comm and entry["cause"] == "process-wait"]


def traced_row(report):
    [row] = [row for row in vforks(report["top_waits"]) if not row["estimated"]]
    return row


def swallowed(threads, stolen_us):
    """The trace misses a wait during nearly all of which the CPU was stolen. A tick of steal can cover one a thread."""
    return threads * (stolen_us // 10000)


def reload(recording, config):
    reloads = len(recording.records("checkpoint", text="reload"))
    recording.configure(config)
    recording.process.send_signal(signal.SIGHUP)
    return wait_for(lambda: recording.records("checkpoint", text="reload")[reloads:], "the reload")[0]


@pytest.mark.parametrize("period", ["20ms", "400ms", "1h"], ids=["all-sampled", "some-sampled", "none-sampled"])
def test_twenty_of_twenty_once_and_exactly(recorder, period):
    recording = recorder("bpf", f"[sample]\nperiod = {period}\n[incident]\nafter = 1h\n")
    truth = stall(1, 20, 120, 20)
    recording.stop()

    report = recording.report()
    waits = vforks(report["longest_waits"])
    assert sorted(wait["waker"]["tid"] for wait in waits) == sorted(truth)
    for wait in waits:
        tid, least, most = truth[wait["waker"]["tid"]]
        assert least - TOLERANCE_US <= wait["waited_us"] <= most + TOLERANCE_US
        assert (wait["tid"], wait["syscall"]) == (tid, "vfork")
        # A sample that meets a task just as it goes to sleep cannot date the wait.
        assert wait["since_is"] == "exact" or period != "1h"
        assert wait["kernel_stack"][0].startswith("kernel_clone") and wait["waker"]["comm"] == "short_stalls"
        assert any(frame.startswith("do_exit") for frame in wait["waker"]["kernel_stack"])
    lengths = [wait["waited_us"] for wait in waits]
    assert lengths == sorted(lengths, reverse=True)

    [row] = vforks(report["top_waits"])
    assert not row["estimated"]
    assert (row["waits"], row["total_us"], row["longest_us"], row["p99_us"]) == (20, sum(lengths), *lengths[:1] * 2)
    folded = kstacks("report", recording.logs, "--format", "folded", "--cause", "process-wait").stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines() if "short_stalls" in line) == sum(lengths)
    assert len(re.findall(r" (?:traced|end) .*waker=short_stalls\[", recording.text())) == 20


def test_an_incident_has_the_same_figure(recorder, blocked):
    recording = recorder("bpf")
    task = blocked()
    recording.incidents()
    task.stdin.close()
    [incident] = recording.incidents(closed=True)
    recording.stop()

    report = recording.report()
    [wait], [row] = vforks(report["longest_waits"], "blocked"), vforks(report["top_waits"], "blocked")
    [member] = [member for member in report["incidents"][0]["tasks"] if member["tid"] == task.pid]
    assert member["waited_us"] == wait["waited_us"] == row["total_us"] == row["longest_us"]
    assert member["waker"] == wait["waker"] and (row["waits"], row["estimated"]) == (1, False)
    assert seconds(wait["since"]) + wait["waited_us"] / 1e6 <= seconds(incident["end"]) + 0.1
    [alone] = kstacks_json("report", recording.logs, "--incident", incident["id"])["longest_waits"]
    assert alone["waited_us"] == wait["waited_us"]


def test_a_slow_task_has_the_same_figure_in_its_incident(recorder, spawn):
    recording = recorder("bpf", "[incident]\nafter = 2s\n")
    task = spawn(FIXTURES / "short_stalls", 1, 10000, 150, 0)
    recording.incidents()
    recording.samples(len(recording.records("sample")) + 20)
    task.kill()
    recording.incidents(closed=True)
    recording.stop()

    report = recording.report()
    incident = report["incidents"][-1]
    [member] = [member for member in incident["tasks"] if member.get("summed")]
    rows = vforks(kstacks_json("report", recording.logs, "--since", member["since"])["top_waits"])
    # The wait that was under way at its onset counts whole in the one, and in part in the other.
    longest_us = max(row["longest_us"] for row in rows if "longest_us" in row)
    assert abs(member["waited_us"] - sum(row["total_us"] for row in rows)) <= 2 * longest_us
    alone = kstacks_json("report", recording.logs, "--incident", incident["id"])
    assert sum(row["total_us"] for row in vforks(alone["top_waits"])) >= member["waited_us"]


def test_the_waits_of_a_slow_task_count_once(recorder):
    recording = recorder("bpf")
    truth = {}
    while not any(task.get("summed") for record in recording.records("change") for task in record["tasks"]):
        truth.update(stall(1, 20, 110))
    recording.stop()
    report = recording.report()
    row = traced_row(report)
    assert row["waits"] == len(truth)
    assert sum(other["total_us"] for other in vforks(report["top_waits"])) < row["total_us"] * 1.1


def test_shorter_waits_and_idle_tasks_are_left_alone(recorder, spawn):
    recording = recorder("bpf", NO_SAMPLES + "[trace]\nmin_wait = 30s\n")
    stall(4, 5, 20)
    reload(recording, NO_SAMPLES)
    spawn("sleep", "0.3").wait()
    recording.stop()
    assert [task for record in recording.records("trace") for task in record["listed"]
            if task["comm"] == "short_stalls" or task.get("syscall") == "clock_nanosleep"] == []


def test_a_storm_is_summed(recorder, stolen_us):
    recording = recorder("bpf", NO_SAMPLES + "[trace]\nmin_wait = 5ms\n")
    truth = stall(50, 60, 15)
    recording.stop()

    report = recording.report()
    row, dropped = traced_row(report), report.get("dropped_waits", 0)
    assert row["waits"] <= len(truth) <= row["waits"] + dropped + swallowed(50, stolen_us())
    assert row["p99_us"] <= row["longest_us"] == vforks(report["longest_waits"])[0]["waited_us"]
    assert row["total_us"] <= sum(most for _, _, most in truth.values()) + TOLERANCE_US * len(truth)
    assert len(report["longest_waits"]) == 100
    listed = [task for record in recording.records("trace") for task in record.get("listed", [])]
    assert len(vforks(listed)) < 200 and " summed comm=short_stalls " in recording.text()


def test_drops_are_counted(recorder, tmp_path, stolen_us):
    metrics = tmp_path / "kstacks.prom"
    recording = recorder("bpf", f"[trace]\nmin_wait = 1ms\n[metrics]\nfile = {metrics}\n")
    recording.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: threads_in(recording.process.pid, "T"), "the recorder to stop")
    truth = stall(30, 100, 8)
    recording.process.send_signal(signal.SIGCONT)
    recording.stop()

    report = recording.report()
    dropped = report["dropped_waits"]
    waits = traced_row(report)["waits"]
    assert 0 < waits < len(truth) <= waits + dropped + swallowed(30, stolen_us())
    assert f"{dropped} waits came too fast for the trace" in " ".join(report["notes"])
    assert f"kstacks_trace_dropped_waits_total {dropped}\n" in metrics.read_text()


def test_histogram(recorder, tmp_path):
    metrics = tmp_path / "kstacks.prom"
    recording = recorder("bpf", f"[metrics]\nfile = {metrics}\n")
    stall(3, 1, 110)
    stall(2, 1, 260)
    recording.stop()

    def value(suffix, labels=""):
        series = f'kstacks_wait_duration_seconds_{suffix}{{cause="process-wait"{labels}}} '
        return float(metrics.read_text().split(series)[1].split()[0])
    lengths = [wait["waited_us"] / 1e6 for wait in vforks(recording.report()["longest_waits"])]
    assert value("count") == value("bucket", ',le="+Inf"') == len(lengths) == 5
    assert value("bucket", ',le="0.25"') == len([length for length in lengths if length <= 0.25])
    assert value("sum") == pytest.approx(sum(lengths))


def test_a_reload_turns_it_on_and_off(recorder):
    recording = recorder("bpf", NO_SAMPLES + "[trace]\nmin_wait = off\n")
    stall(1, 1, 110)
    assert reload(recording, NO_SAMPLES + "[trace]\nmin_wait = 20ms\n")["min_wait_us"] == 20000
    truth = stall(1, 2, 40)
    assert "min_wait_us" not in reload(recording, NO_SAMPLES + "[trace]\nmin_wait = OFF\n")
    links = pathlib.Path(f"/proc/{recording.process.pid}/fdinfo").iterdir()
    assert not any("sched_waking" in link.read_text() for link in links)
    stall(1, 1, 110)
    recording.stop()
    assert sorted(wait["waker"]["tid"] for wait in vforks(recording.report()["longest_waits"])) == sorted(truth)


def test_without_bpf_the_figures_are_estimates(recorder, blocked):
    recording = recorder("proc")
    task = blocked()
    recording.incidents()
    task.stdin.close()
    recording.incidents(closed=True)
    report = recording.report()
    [row], [wait] = vforks(report["top_waits"], "blocked"), vforks(report["longest_waits"], "blocked")
    assert row["estimated"] and "p99_us" not in row and "min_wait_us" not in report["recordings"][0]
    assert wait["waited_us"] == row["longest_us"] and not {"traced", "waker"} & set(wait)
    assert "estimated from the samples" in kstacks("report", recording.logs).stdout


def test_nothing_outside_the_pid_namespace_is_kept_or_named(spawn, tmp_path):
    logs = tmp_path / "logs"
    script = f"""{KSTACKS} record -c /dev/null --engine bpf --period 1h --log-dir {logs} & recorder=$!
                 read -r _; {FIXTURES}/blocked; kill $recorder; wait $recorder"""
    inner = spawn("unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", script)
    wait_for(lambda: (logs / "kstacks.jsonl").exists() and (logs / "kstacks.jsonl").read_text(), "the recorder")
    inner.stdin.write(b"\n")
    inner.stdin.flush()
    assert inner.stdout.readline() == b"ready\n"
    pid = int(subprocess.check_output(["pgrep", "--oldest", "--exact", "blocked"]))
    wait_for(lambda: threads_in(pid, "D"), "the fixture to block")
    stall(1, 1, 150)
    os.kill(pid, signal.SIGKILL)
    assert inner.wait(60) == 0

    waits = kstacks_json("report", logs)["longest_waits"]
    [wait] = vforks(waits, "blocked")
    assert "waker" not in wait and wait["missing_codes"]["waker"] == "not-named"
    assert not re.search("short_stalls|python|pytest", (logs / "kstacks.jsonl").read_text().replace(str(logs), ""))
