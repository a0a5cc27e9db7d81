"""Runs offcputime from libbpf-tools, or `kstacks offcpu`, on one process."""
import contextlib
import os
import pathlib
import signal
import subprocess
import sys
import time

PEER = "/usr/sbin/offcputime"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}


def need_peer():
    if not os.path.exists(PEER):
        sys.exit(f"{PEER} is missing: install libbpf-tools")


def only_child(pid):
    while not (children := pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text()):
        time.sleep(0.01)
    return int(children)


def is_attached(pid):
    with contextlib.suppress(FileNotFoundError):
        return any(path.read_text().count("link_type:") for path in pathlib.Path(f"/proc/{pid}/fdinfo").iterdir())
    return False


@contextlib.contextmanager
def tracing(target, command):
    inside = ["nsenter", "--pid", "--mount", "--target", target, *command]
    with subprocess.Popen(list(map(str, inside)), stderr=subprocess.STDOUT, **PIPES) as outer:
        tracer = only_child(outer.pid)
        if command[0] == PEER:
            while outer.poll() is None and not is_attached(tracer):
                time.sleep(0.01)
        else:
            outer.stdout.readline()
        time.sleep(0.2)
        yield
        os.kill(tracer, signal.SIGINT)
        output = outer.communicate()[0]
    if "-m" not in command and "pipe_read" not in output:
        sys.exit(f"{command[0]} did not see the target:\n{output}")
