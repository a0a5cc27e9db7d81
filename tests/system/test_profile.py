"""The flags and formats of `kstacks profile`. No Oracle server takes part: a fixture holds the two fields."""
import collections
import os
import pty
import re
import signal
import subprocess
import time
import xml.etree.ElementTree

import pytest

from support import KSTACKS, kstacks, threads_in
from user_stacks import CHAIN, await_sample, chain, read_sample, run  # noqa: F401

# flake8: noqa: F811
FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
KERNEL_FRAME = re.compile(r"[\w.]+\+0x[0-9a-f]+/0x[0-9a-f]+( \[\w+\])?")


def parse_samples(text):
    assert text.endswith("\n1\n\n"), text
    return [block.split("\n") for block in text.split("\n1\n\n")[:-1]]


def profile(engine, pid, *arguments):
    return kstacks("profile", "--engine", engine, "-p", pid, "-i", 0.001, *arguments).stdout


def split(sample):
    kernel = [line for line in sample if KERNEL_FRAME.fullmatch(line)]
    assert sample[:len(kernel)] == kernel
    return kernel, sample[len(kernel):-1], sample[-1]


def test_a_sample_has_both_stacks_and_the_state(chain, engine):
    pid = chain("vfork").pid
    both, *others = parse_samples(profile(engine, pid))
    kernel, user, state = split(both)
    assert others == [both] * 49 and state == "State:\tD (disk sleep)"
    assert kernel == [line[6:] for line in run("cat", f"/proc/{pid}/stack").splitlines()]
    assert user[:6] == ["vfork", "in_vfork", *CHAIN] and user[-1] == "_start"
    assert parse_samples(profile(engine, pid, "-n", 2, "-K")) == [[*kernel, state]] * 2
    assert parse_samples(profile(engine, pid, "--count", 2, "-U")) == [[*user, state]] * 2


@pytest.mark.parametrize("arguments, seconds", [(("-n", 4), 0.3), (("-n", 3, "-i", ".2"), 0.4),
                                                (("--count", 3, "--delay", 150), 0.3)])
def test_the_interval_is_kept(chain, arguments, seconds):
    pid = chain("pause").pid
    start = time.monotonic()
    samples = parse_samples(kstacks("profile", "--engine", "proc", "--pid", pid, *arguments).stdout)
    assert seconds <= time.monotonic() - start < 60 and len(samples) == arguments[1]


def test_every_thread_or_one(chain, engine):
    pid = chain("threads", 3, threads=4).pid
    leaves = collections.Counter(sample[0] for sample in parse_samples(profile(engine, pid, "-n", 1000, "-U")))
    assert leaves == {"pause": 3000, "epoll_wait": 1000}
    one = parse_samples(profile(engine, pid, "-n", 5, "-U", "-t", threads_in(pid, "S")[-1]))
    assert [sample[0] for sample in one] == ["pause"] * 5


@pytest.mark.parametrize("only", [(), ("-K",)], ids=["both", "kernel"])
def test_a_running_thread(chain, engine, only):
    # While it waits for a CPU, all ticks share one stack, and that one may be from user mode.
    samples = [split(sample) for sample in parse_samples(profile(engine, chain("kernel").pid, "-n", 600, *only))]
    assert {state for _, _, state in samples} == {"State:\tR (running)"}
    assert sum(any(frame.startswith("do_syscall_64+") for frame in kernel) for kernel, _, _ in samples) > 300
    assert only or sum(user[:6] == ["read", "in_kernel", *CHAIN] for _, user, _ in samples) > 300


@pytest.mark.parametrize("mode, waits", [("turns", (r"nanosleep|\bnap\b|\bleft", r"ppoll|sys_poll|peek|\bright")),
                                         ("reads", (r"timerfd_read|await_timer", r"signalfd_|await_signal"))])
def test_no_stack_is_made_of_two_moments(chain, engine, mode, waits):
    """The fixture changes between two waits all the time."""
    seen = collections.Counter()
    for sample in parse_samples(profile(engine, chain(mode).pid, "-n", 500)):
        text = " ".join(sample)
        left, right = (bool(re.search(words, text)) for words in waits)
        assert not (left and right), sample
        seen.update(left=left and "main" in sample, right=right and "main" in sample)
    assert min(seen.values()) > 25


def test_short_bursts_get_their_share(chain, engine):
    samples = parse_samples(profile(engine, chain("bursts").pid, "-n", 800, "-U"))
    short, long = (sum(name in sample for sample in samples) for name in ("short_burst", "long_burst"))
    assert short + long > 30 and 0.25 < short / (short + long) < 0.75


def test_folded_is_what_collapsing_gives(chain, engine):
    pid = chain("threads", 2, threads=3).pid
    collapsed = collections.Counter(";".join(re.sub(r"\+0x\w+/.*", "", line) for line in sample[::-1]).replace("\t", " ")
                                    for sample in parse_samples(profile(engine, pid, "-n", 7)))
    folded = profile(engine, pid, "-n", 7, "--format", "folded")
    assert folded.splitlines() == [f"{path} {count}" for path, count in collapsed.most_common()[::-1]]
    drawn = subprocess.run(["perl", FLAMEGRAPH], input=folded, text=True, capture_output=True, check=True)
    assert "thread_main (14 samples" in drawn.stdout and not drawn.stderr


def test_svg(chain, engine):
    picture = xml.etree.ElementTree.fromstring(profile(engine, chain("pause").pid, "-n", 3, "--format", "svg"))
    assert picture.tag.endswith("svg") and "in_pause" in "".join(picture.itertext())


def test_cut_and_guessed_stacks_are_said(chain):
    done = kstacks("profile", "-p", chain("recursion", 2000).pid, "-n", 2, "-i", 0, "-U")
    assert parse_samples(done.stdout)[0][-2] == "[cut short]"
    assert done.stderr == "kstacks: 2 of 2 samples are cut short: more than 1024 frames\n"
    done = kstacks("profile", "-p", chain("alloca").pid, "-n", 2, "-i", 0, "--engine", "proc")
    assert "2 of 2 samples have guessed frames" in done.stderr


def on_terminal(spawn, engine, pid, output_format):
    """Starts an endless profile with a terminal as stderr, and waits for its progress line."""
    ours, theirs = pty.openpty()
    process = spawn(KSTACKS, "profile", "--engine", engine, "-p", pid, "-n", 10**9, "-i", 0.005, "--format",
                    output_format, stderr=theirs, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    assert re.search(rb"\rsample \d+ of 1000000000, 1 thread", os.read(ours, 4096))
    return process, ours


@pytest.mark.parametrize("ending", ["interrupt", "exit"])
def test_an_early_end_prints_what_there_is(spawn, chain, engine, ending):
    target = chain("pause")
    process, terminal = on_terminal(spawn, engine, target.pid, "folded")
    process.send_signal(signal.SIGINT) if ending == "interrupt" else target.kill()
    assert re.search(rb";main;outer;middle;inner;in_pause;pause;.* \d+\n", process.stdout.read())
    assert process.wait() == 0 and (ending == "interrupt" or b"ended after" in os.read(terminal, 65536))
    os.close(terminal)


def test_a_closed_pipe_ends_it_quietly_and_a_full_disk_does_not(spawn, chain):
    command = [KSTACKS, "profile", "-p", str(chain("pause").pid), "-n", str(10**9), "-i", "0.001"]
    process = spawn(*command, stderr=subprocess.PIPE)
    read_sample(process.stdout)
    process.stdout.close()
    assert process.wait(60) == 0 and not process.stderr.read()
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (1, "kstacks: cannot write the profile: No space left on device\n")


class Session:
    def __init__(self, chain):
        self.process = chain("oracle")
        self.addresses = list(map(int, self.process.stdout.readline().split()))
        self.options = ["--ksuseopc", self.addresses[0], "--ksusetim", self.addresses[1]]

    def set(self, event, wait_time):
        self.process.stdin.write(f"{event} {wait_time}\n".encode())
        self.process.stdin.flush()
        assert self.process.stdout.readline() == b"ready\n"


def test_oracle_state(chain, engine):
    session = Session(chain)
    for event, wait_time, line in ((146, 0, "event#=146"), (70000, -1, "event#=70000"), (146, 5, "On CPU"), (0, 0, "On CPU")):
        session.set(event, wait_time)
        (sample,) = parse_samples(profile(engine, session.process.pid, "-n", 1, *session.options))
        assert sample[-2:] == ["State:\tS (sleeping)", f"{line} (Oracle state)"]


def test_oracle_state_is_read_for_each_sample_and_named(spawn, chain, engine, tmp_path):
    session = Session(chain)
    names = tmp_path / "eventsname.sed"
    names.write_text("SQL> junk\ns/\\<event#=14\\>/event=other/g\ns/\\<event#=146\\>/event=Disk file I\\/O \\& more/g  \n")
    session.set(146, 0)
    options = ["--ksuseopc", hex(session.addresses[0]), "--ksusetim", hex(session.addresses[1]), "--event-names", names]
    process = spawn(KSTACKS, "profile", "--engine", engine, "-p", session.process.pid, "-n", 10**6, "--delay", 5, *options)
    line = read_sample(process.stdout)[-2]
    assert line == "event=Disk file I/O & more (Oracle state)"
    assert run("sed", names.read_text().split("\n", 1)[1], input="event#=146 (Oracle state)") == line
    session.set(147, 0)
    await_sample(process.stdout, lambda sample: sample[-2] == "event#=147 (Oracle state)")
    assert profile(engine, session.process.pid, "--format", "folded", *options).startswith(
        "event#=147 (Oracle state);State: S (sleeping);_start;")


def test_a_short_wait_has_its_own_event(chain, engine):
    process = chain("events")
    address = int(process.stdout.readline())
    samples = parse_samples(profile(engine, process.pid, "-n", 400, "--ksuseopc", address, "--ksusetim", address + 4))
    pairs = collections.Counter(("left" in sample, sample[-1].split()[0]) for sample in samples
                                if "main" in sample and sample[-2] == "State:\tS (sleeping)")
    right = pairs[True, "event#=1"] + pairs[False, "event#=2"]
    assert right > 0.9 * sum(pairs.values()) > 0, pairs


def test_a_bad_address_is_one_line(chain, engine):
    session = Session(chain)
    pid = session.process.pid
    done = kstacks("profile", "--engine", engine, "-p", pid, *session.options[:3], 4096, status=1)
    assert (done.stdout, done.stderr) == ("", f"kstacks: bad address: process {pid} has no memory at 4096 (0x1000)\n")
    done = kstacks("profile", "--engine", engine, "-p", pid, "-n", 1, *session.options[:2])
    assert "Oracle" not in done.stdout and "both" in done.stderr


@pytest.mark.parametrize("arguments", [
    (), ("-p", "x"), ("-p", 1, "-n", 0), ("-p", 1, "-n", -1), ("-p", 1, "-i", "soon"), ("-p", 1, "--delay", "-1"),
    ("-p", 1, "-K", "-U"), ("-p", 1, "--format", "png"), ("-p", 1, "--ksuseopc", "0x"), ("-p", 1, "--ksusetim", "12z"),
    ("-p", 1, "--event-names", "/nonexistent"), ("-p", 1, "--event-names", "/dev/null")], ids=str)
def test_bad_usage(arguments):
    done = kstacks("profile", *arguments, status=2)
    assert not done.stdout and done.stderr.count("\n") == 1
