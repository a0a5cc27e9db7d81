"""kstacks offcpu against programs that measure their own sleeps."""
import collections
import os
import re
import signal
import subprocess
import time
import xml.etree.ElementTree

import pytest

from support import FIXTURES, KSTACKS, kstacks, threads_in, wait_for

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
Row = collections.namedtuple("Row", "frames comm tid us")


def parse(text):
    rows = []
    for block in filter(None, text.strip("\n").split("\n\n")):
        *frames, who, us = block.split("\n")
        comm, tid = re.fullmatch(r"    - {16}(.*) \((\d+)\)", who).groups()
        assert re.fullmatch(r" {8}\d+", us) and all(re.match(r"    \S", frame) for frame in frames)
        rows.append(Row([frame.strip() for frame in frames], comm, int(tid), int(us)))
    assert [row.us for row in rows] == sorted(row.us for row in rows)
    return rows


def total(rows, *names):
    return sum(row.us for row in rows if any(name in frame for name in names for frame in row.frames))


class Trace:
    """It is counting once the constructor returns."""

    def __init__(self, spawn, *arguments):
        self.process = spawn(KSTACKS, "offcpu", *arguments, stderr=subprocess.PIPE, text=True)
        self.header = self.process.stdout.readline()
        assert self.header, self.process.stderr.read()
        self.errors = None

    def rows(self, interrupt=True):
        if interrupt:
            self.process.send_signal(signal.SIGINT)
        text, self.errors = self.process.stdout.read(), self.process.stderr.read()
        assert self.process.wait() == 0, self.errors
        return parse(text)


@pytest.fixture
def napper(spawn):
    def start(*arguments):
        process = spawn(FIXTURES / "napper", *arguments, text=True, bufsize=1)
        process.tid = int(process.stdout.readline())
        wait_for(lambda: process.tid in threads_in(process.pid, "S"), "the fixture to wait for its cue")
        return process

    return start


@pytest.fixture
def margin(stolen_us):
    """A sleep's timer starts before the thread has left its CPU, and time stolen from it there is not off the CPU."""
    return lambda us: 0.02 * us + stolen_us()


def nap(process, phases=1):
    process.stdin.write("\n")
    return [int(process.stdout.readline()) for _ in range(phases)]


@pytest.mark.parametrize("options", [[], ["-m", 1000], ["--state", 1]])
def test_totals_are_within_two_percent(spawn, napper, options, margin):
    target = napper(40, 20)
    trace = Trace(spawn, "-p", target.pid, *options)
    [slept] = nap(target)
    rows = trace.rows()
    assert trace.header.endswith(f"of PIDs {target.pid} by user + kernel stack... Hit Ctrl-C to end.\n")
    assert {(row.comm, row.tid) for row in rows} == {("napper", target.pid)}
    counted = total(rows, "nanosleep", "take_naps", "[Missed Kernel Stack]")
    assert counted == pytest.approx(slept, abs=margin(slept))
    frames = max((row for row in rows if "clock_nanosleep" in row.frames), key=lambda row: row.us).frames
    assert frames[:2] == ["__schedule", "schedule"]
    assert frames.index("hrtimer_nanosleep") < frames.index("follow_plan") < frames.index("main")


def test_the_shortest_and_longest_wait(spawn, napper, margin):
    target = napper(1, 1, 1, 1500)
    long_only, short_only = Trace(spawn, "-p", target.pid, "-m", 1400000), Trace(spawn, "-p", target.pid, "-M", 1400000)
    short, long = nap(target, 2)
    assert total(long_only.rows(), "nanosleep") == pytest.approx(long, abs=margin(long))
    assert 500 < total(short_only.rows(), "nanosleep") < short + 100000


def test_a_hung_task_shows_with_its_whole_stack(blocked):
    target = blocked()
    done = kstacks("offcpu", "-d", "--state", 2, "-p", target.pid, 0.5)
    header, body = done.stdout.split("\n", 1)
    assert header == f"Tracing off-CPU time (us) of PIDs {target.pid} by user + kernel stack for 0.5 secs."
    [row] = parse(body)
    assert row.us >= 500000 and row.tid == target.pid and not done.stderr
    assert any("vfork" in frame for frame in row.frames[:row.frames.index("--")])
    assert row.frames.index("--") < row.frames.index("wait_for_child") < row.frames.index("main")


@pytest.mark.parametrize("options", [[], ["-m", 1000]])
def test_open_waits_count_for_their_part_within_the_trace(spawn, napper, options):
    """The target sleeps in read, then in nanosleep for good: one wait is open at each end."""
    target = napper(1, 1000000)
    before = time.monotonic()
    trace = Trace(spawn, "-p", target.pid, *options)
    started = time.monotonic()
    time.sleep(0.2)
    cued = time.monotonic()
    target.stdin.write("\n")
    wait_for(lambda: "nanosleep" in open(f"/proc/{target.pid}/stack", encoding="ascii").read())
    napping = time.monotonic()
    time.sleep(0.2)
    stopped = time.monotonic()
    rows = trace.rows()
    after = time.monotonic()

    assert (cued - started) * 1e6 <= total(rows, "await_input") <= (napping - before) * 1e6
    assert (stopped - napping) * 1e6 <= total(rows, "nanosleep") <= (after - cued) * 1e6
    # A walk by frame pointers would skip the caller of a C library function.
    assert any("nap" in row.frames and "_start" in row.frames for row in rows)


@pytest.mark.parametrize("options", [[], ["-m", 1000]])
def test_a_process_that_starts_and_exits_within_the_trace_is_named(spawn, napper, options, margin):
    trace = Trace(spawn, "-u", *options)
    target = napper("-x", 10, 60)
    [slept] = nap(target)
    target.wait()
    rows = [row for row in trace.rows() if row.tid == target.pid]
    assert total(rows, "take_naps") == pytest.approx(slept, abs=margin(slept))


def test_frames_before_and_after_exec_get_their_own_names(spawn, margin):
    script = f"import os, time; input(); time.sleep(0.6); os.execl('{FIXTURES}/napper', 'napper', '-x', '10', '60')"
    target = spawn("/usr/bin/python3", "-c", script, text=True, bufsize=1)
    trace = Trace(spawn, "-U", "-p", target.pid)
    target.stdin.write("\n")
    target.stdout.readline()
    nap(target)
    rows = trace.rows(interrupt=False)
    for comm, frames in ("python3", ["clock_nanosleep", "select"]), ("napper", ["take_naps"]):
        assert total([row for row in rows if row.comm == comm], *frames) >= 600000 - margin(600000)


def test_progress_on_a_terminal(spawn, blocked):
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stderr:
        process = spawn(KSTACKS, "offcpu", "-f", "-p", blocked().pid, stderr=stderr, env={"TERM": "xterm"})
        assert b"tracing for" in shown.read(200)
        process.terminate()
        assert b"wait_for_child" in process.stdout.read() and process.wait() == 0


def test_it_ends_with_its_target(spawn, napper, margin):
    target = napper("-x", 3, 50)
    trace = Trace(spawn, "-p", target.pid, 600)
    nap(target)
    assert total(trace.rows(interrupt=False), "take_naps") >= 150000 - margin(150000)
    assert "exited" in trace.errors


def test_threads_and_lists(spawn, napper, blocked):
    target, other = napper("-t", 2, 20), blocked()
    by_thread = Trace(spawn, "-K", "-t", f"{target.tid},{other.pid}")
    by_process = Trace(spawn, "-U", "-s", "-p", f"{target.pid},{other.pid}")
    nap(target)
    kernel, user = by_thread.rows(), by_process.rows()
    assert f"of TIDs {target.tid}, {other.pid} by kernel stack" in by_thread.header
    assert {row.tid for row in kernel} == {target.tid, other.pid}
    assert {row.tid for row in user} == {target.pid, target.tid, other.pid}
    assert total(kernel, "hrtimer_nanosleep") and not total(kernel, "take_naps")
    assert total(user, "take_naps+0x") and not total(user, "hrtimer_nanosleep")


def test_only_this_pid_namespace_under_its_own_numbers(blocked):
    outside = blocked("-n", "outside")
    script = f"{FIXTURES / 'napper'} 1000 5 <<< '' >/dev/null & echo $!; {KSTACKS} offcpu 0.3"
    done = subprocess.run(["unshare", "--pid", "--fork", "--mount-proc", "bash", "-c", script + "; true"],
                          capture_output=True, text=True, check=True, timeout=120)
    pid, _, body = done.stdout.split("\n", 2)
    assert {(row.comm, row.tid) for row in parse(body)} - {("bash", int(pid))} == {("bash", 1), ("napper", int(pid))}

    rows = parse(kstacks("offcpu", 0.1).stdout.split("\n", 1)[1])
    assert ("outside", outside.pid) in {(row.comm, row.tid) for row in rows}
    assert all(os.path.exists(f"/proc/{row.tid}") and "kstacks" not in row.comm for row in rows)
    assert kstacks("offcpu", "-k", "-f", 0.1).stdout == ""


def test_folded_stacks_and_the_flame_graph(blocked):
    target = blocked("-n", "a;b <c> 7")
    folded = kstacks("offcpu", "-df", "-p", target.pid, 0.1).stdout
    assert re.fullmatch(r"a:b <c>_7;_start;.*;main;.*wait_for_child;[^;]*vfork;-;.*vfork.* \d+\n", folded)
    drawn = subprocess.run(["perl", FLAMEGRAPH], input=folded, capture_output=True, text=True, check=True)
    assert "wait_for_child" in drawn.stdout and not drawn.stderr

    svg = xml.etree.ElementTree.fromstring(kstacks("offcpu", "--format", "svg", "-p", target.pid, 0.1).stdout)
    assert {"a:b <c>_7", "wait_for_child"} <= {text.text for text in svg.iter("{http://www.w3.org/2000/svg}text")}


def test_a_stack_that_is_cut_short_says_so(spawn, napper):
    target = napper("-d", 5, 20)
    trace = Trace(spawn, "-U", "-p", target.pid)
    nap(target)
    rows = trace.rows()
    for name in ("await_input", "take_naps"):
        assert {row.frames[-1] for row in rows if name in row.frames and "descend" in row.frames} == {"[cut short]"}
    assert "cut short" in trace.errors


def test_lost_stacks_are_counted_and_keep_their_time(spawn, napper, margin):
    target = napper(10, 20)
    trace = Trace(spawn, "-p", target.pid, "--stack-storage-size", 1)
    nap(target)
    assert total(trace.rows(), "[Missed User Stack]") >= 200000 - margin(200000)
    assert re.search(r"\d+ stack traces lost.*--stack-storage-size", trace.errors)


@pytest.mark.parametrize("status, words, arguments", [
    (1, "no such process", ["-p", 4000000]),
    (1, "no such thread", ["-t", "1,4000000"]),
    (2, "not a process id", ["-p", "1,,2"]),
    (2, "only one of -p", ["-p", 1, "-k"]),
    (2, "only one of -U", ["-U", "-K"]),
    (2, "no user stacks", ["-k", "-U"]),
    (2, "microseconds", ["-m", "1ms"]),
    (2, "more than -M", ["-m", 5, "-M", 4]),
    (2, "mask", ["--state", "D"]),
    (2, "text, folded or svg", ["--format", "png"]),
    (2, "not a duration", ["soon"]),
])
def test_errors_take_one_line(status, words, arguments):
    done = kstacks("offcpu", *arguments, status=status)
    assert words in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


def test_without_privilege():
    with open(KSTACKS, "rb") as program:
        done = subprocess.run([f"/proc/self/fd/{program.fileno()}", "offcpu", "1"], pass_fds=[program.fileno()],
                              user=65534, capture_output=True, text=True, check=False, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "kstacks: offcpu needs BPF: it needs root\n")
