"""kstacks report, on a terminal and into a pipe."""
import fcntl
import os
import pty
import select
import struct
import subprocess
import termios

import pytest

from recording import BACKUP, task, victim
from support import KSTACKS, kstacks, wait_for

pytestmark = pytest.mark.usefixtures("time_zone")


def on_terminal(*arguments, columns=100, rows=10, **environment):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm", "PAGER": "cat", **environment}
    with subprocess.Popen([KSTACKS, "report", *arguments], stdout=slave, env=environment) as process:
        os.close(slave)
        data = b""
        with open(master, "rb", buffering=0) as terminal, pytest.raises(OSError):
            while True:
                data += terminal.read(65536)
    assert process.returncode == 0
    return data.decode().replace("\r\n", "\n")


def test_colour_only_on_a_terminal_that_wants_it(day):
    assert "\x1b[1;31mTrouble with nas1" in on_terminal(day)
    for text in (on_terminal(day, NO_COLOR="1"), on_terminal(day, TERM="dumb"), kstacks("report", day).stdout):
        assert "Trouble with nas1" in text and "\x1b" not in text


def test_pager(day):
    marking = {"PAGER": "sed s/^/paged:/"}
    assert on_terminal(day, **marking).startswith("paged:")
    assert "paged:" not in on_terminal(day, "--no-pager", **marking)
    assert "paged:" not in on_terminal(day, rows=200, **marking)
    assert "Trouble" in on_terminal(day, PAGER="no-such-pager 2>/dev/null")
    assert on_terminal(day, PAGER="true") == ""


@pytest.mark.parametrize("columns", [60, 80, 100])
def test_text_fits_the_terminal(recording, columns):
    path = "/mnt/backup/" + "very/" * 40 + "long.tar"
    recording.stall("a", [task(1, unit="backup.service", resource={**BACKUP, "path": path}), victim(2, 1)], culprit=1)
    text = on_terminal(recording.save(), columns=columns, NO_COLOR="1")
    assert max(map(len, text.splitlines())) <= columns and ".tar)" in text


def test_progress_shows_on_a_long_read(recording, spawn):
    master, slave = pty.openpty()
    process = spawn(KSTACKS, "report", "-", stderr=slave, env={"TERM": "xterm"})

    def feed():
        recording.wait(600)
        process.stdin.write("".join(recording.lines).encode())
        process.stdin.flush()
        recording.lines.clear()
        return select.select([master], [], [], 0)[0]

    wait_for(feed, "a progress line")
    assert process.communicate()[0].startswith(b"No incidents.")
    shown = os.read(master, 65536)
    os.close(master)
    os.close(slave)
    assert shown.startswith(b"\rReading -") and shown.endswith(b"\x1b[K")


def test_closed_pipe_is_quiet_and_a_full_disk_is_not(day):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([KSTACKS, "report", day], stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    with open("/dev/full", "w") as full:
        done = subprocess.run([KSTACKS, "report", day], stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 1 and b"No space left" in done.stderr
