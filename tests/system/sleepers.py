"""Processes that sleep on each other, for the tests of `why` and of the recorder."""
import os
import pathlib
import signal
import socket
import subprocess
import sys

from support import FIXTURES, threads_in, wait_for

# Each takes the lock on the file `f`, or waits for it.
LOCKS = {
    "flock": "fcntl.flock(f, fcntl.LOCK_EX)",
    "posix": "fcntl.lockf(f, fcntl.LOCK_EX)",
    "ofd": "fcntl.fcntl(f, fcntl.F_OFD_SETLKW, struct.pack('hhqqi', fcntl.F_WRLCK, 0, 0, 0, 0))",
}
PRELUDE = """
import fcntl, os, signal, socket, struct, sys, time
def ready(): print('ready', flush=True)
def keep(path):
    fd = os.open(path, os.O_RDWR | os.O_CREAT)
    os.set_inheritable(fd, True)
    return fd
"""
# Ways for a holder to go on. The first is in D until its stdin is closed.
BLOCK = f"os.execv('{FIXTURES}/blocked', ['blocked'])"
IDLE = "ready(); signal.pause()"


def wait_until_asleep(tid, *frames):
    """Waits until the thread sleeps below one of these kernel functions."""
    def is_there():
        stack = pathlib.Path(f"/proc/{tid}/stack").read_text()
        return "\nState:\tS" in pathlib.Path(f"/proc/{tid}/status").read_text() and any(f in stack for f in frames)
    wait_for(is_there, f"{tid} to sleep in {frames}")


def stop(process):
    process.send_signal(signal.SIGSTOP)
    wait_for(lambda: threads_in(process.pid, "T"), "the process to stop")


class Scenes:
    def __init__(self, spawn, directory):
        self.spawn = spawn
        self.lock_file = directory / "job.lock"
        self.directory = directory

    def python(self, code, **options):
        """Returns once the code has said that it is ready."""
        process = self.spawn(sys.executable, "-c", PRELUDE + code, **options)
        assert process.stdout.readline() == b"ready\n"
        if BLOCK in code:
            wait_for(lambda: threads_in(process.pid, "D"), "the holder to block")
        return process

    def holder(self, kind="flock", then=IDLE, path=None):
        return self.python(f"f = keep('{path or self.lock_file}'); {LOCKS[kind]}; {then}")

    def waiter(self, kind="flock", path=None, before=""):
        process = self.python(f"{before}\nf = keep('{path or self.lock_file}'); ready(); {LOCKS[kind]}; signal.pause()")
        wait_until_asleep(process.pid, "lock_inode_wait", "lock_file_wait", "fcntl_setlk")
        return process

    def lock_cycle(self, kind):
        """Two processes that each hold the file that the other wants."""
        pair = [self.python(f"f = keep('{self.directory}/{own}'); {LOCKS[kind]}; ready(); sys.stdin.readline();"
                            f"f = keep('{self.directory}/{other}'); {LOCKS[kind]}") for own, other in ("ab", "ba")]
        for process in pair:
            process.stdin.write(b"\n")
            process.stdin.flush()
            wait_until_asleep(process.pid, "lock_inode_wait", "lock_file_wait", "fcntl_setlk")
        return pair

    def mutexes(self, kind, scene, count=1, prefix=()):
        """Returns the process, the owner's id and the waiters' ids."""
        process = self.spawn(*prefix, FIXTURES / "mutexes", kind, scene, count)
        owner, *waiters = (int(process.stdout.readline()) for _ in range(count + 1))
        for waiter in waiters:
            wait_until_asleep(waiter, "futex")
        return process, owner, waiters

    def ends(self, kind):
        """Two connected descriptors; the first is the client's, or the one to write to."""
        if kind == "pipe":
            reading, writing = os.pipe()
            return open(writing, "wb"), open(reading, "rb")
        family, address = {"unix": (socket.AF_UNIX, str(self.directory / "socket")),
                           "tcp": (socket.AF_INET, ("127.0.0.1", 0))}[kind]
        self.listener = socket.create_server(address, family=family)
        client = socket.socket(family)
        client.connect(self.listener.getsockname())
        return client, self.listener.accept()[0]

    def stream(self, kind, sleeper_writes, then=IDLE, sleeper_is_server=False):
        """Returns a process that sleeps on one end, and the one that has the other and never uses it."""
        own, other = self.ends(kind)
        if sleeper_is_server or (kind == "pipe" and not sleeper_writes):
            own, other = other, own
        with own, other:
            peer = self.python(then, pass_fds=[other.fileno()])
            call = f"while os.write({own.fileno()}, bytes(1 << 20)): pass" if sleeper_writes else \
                f"os.read({own.fileno()}, 1)"
            sleeper = self.python(f"ready()\n{call}", pass_fds=[own.fileno()], stderr=subprocess.DEVNULL)
        wait_until_asleep(sleeper.pid, "pipe_write", "pipe_read", "sendmsg", "recvmsg")
        return sleeper, peer
