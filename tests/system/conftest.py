import os
import pathlib
import shutil
import subprocess
import tempfile

import pytest

from listeners import Listener
from pages import browser, chromium, fleet, month, month_logs, show  # noqa: F401
from reports import day, recording, time_zone  # noqa: F401
from screens import top  # noqa: F401
from sleepers import Scenes
from support import FIXTURES, KSTACKS, Recorder, stack_in_proc, threads_in, wait_for

# A vfork parent is in D, and the tests are not to show up among their own subjects.
subprocess._USE_VFORK = False


def pytest_sessionstart():
    if b"pytest" not in pathlib.Path("/proc/1/cmdline").read_bytes():
        pytest.exit("these tests need a PID namespace of their own: start them with tests/system/run", 2)


@pytest.fixture(params=["bpf", "proc"])
def engine(request):
    return request.param


@pytest.fixture
def spawn():
    """Starts processes as Popen does, with pipes for stdin and stdout, and kills them after the test."""
    started = []

    def start(*command, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
        started.append(subprocess.Popen([c if isinstance(c, bytes) else str(c) for c in command], **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
            pipe.close()


@pytest.fixture
def blocked(spawn):
    """Starts fixtures/blocked.c and waits until it is in D. Closing its stdin ends the wait."""
    def start(*arguments, threads=0, **options):
        process = spawn(FIXTURES / "blocked", *(["-t", threads] if threads else []), *arguments, **options)
        assert process.stdout.readline() == b"ready\n"
        wait_for(lambda: len(threads_in(process.pid, "D")) == max(threads, 1), "the fixture to block")
        return process

    return start


@pytest.fixture
def scenes(spawn, tmp_path):
    return Scenes(spawn, tmp_path)


@pytest.fixture
def recorder(spawn, tmp_path):
    """Starts a Recorder. A second call starts another run on the same directory."""
    return lambda *arguments, **options: Recorder(spawn, tmp_path, *arguments, **options)


@pytest.fixture
def stolen_us():
    """Tells how long a hypervisor has kept the CPUs from this machine since the test began. It moves in ticks."""
    def read():
        ticks = int(pathlib.Path("/proc/stat").read_text(encoding="ascii").split()[8])
        return ticks * 1000000 // os.sysconf("SC_CLK_TCK")

    before = read()
    return lambda: read() - before


@pytest.fixture
def journal():
    """/run is private to this test run."""
    path = pathlib.Path("/run/systemd/journal/socket")
    path.parent.mkdir(parents=True, exist_ok=True)
    listener = Listener(path)
    yield listener
    listener.socket.close()
    path.unlink()


@pytest.fixture(scope="module")
def as_nobody():
    """Options for kstacks() that run a copy of it, which that user can reach, without privileges."""
    copy = shutil.copy(KSTACKS, "/run/kstacks-copy")
    return {"executable": copy, "user": 65534, "group": 65534, "extra_groups": [], "cwd": "/"}


@pytest.fixture
def locks(spawn):
    """Starts fixtures/locks.c, and returns the holder and the waiters once all are in place.

    The program lies on the same filesystem as the file that it locks."""
    def start(kind, count, parent="/run"):
        directory = tempfile.mkdtemp(dir=parent)
        process = spawn(shutil.copy(FIXTURES / "locks", directory), directory, kind, count)
        lines = [process.stdout.readline() for _ in range(count)]
        if not lines[0] and process.wait() == 77:
            pytest.skip("the kernel has no userfaultfd")
        waiters = [int(line) for line in lines]
        wait_for(lambda: all(threads_in(pid, "D") and stack_in_proc(pid) for pid in waiters), "the waiters to block")
        started.extend([process, waiters])
        return process.pid, waiters

    started = []
    yield start
    if started:
        process, waiters = started
        process.kill()
        wait_for(lambda: not any(os.path.exists(f"/proc/{pid}") for pid in waiters), "the waiters to end")
