"""Faults that are aimed at the recorder itself, and the checks that it came through them."""
import contextlib
import json
import os
import subprocess
import tempfile
from datetime import datetime
from pathlib import Path

from . import stalls
from .guest import wait_for
from .service import SecondService, Service

PERIOD_SECONDS = 1

FILL_JOURNAL_SOCKET = """
import socket
try:
    while True:
        sender = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        sender.sendto(b"MESSAGE=filler\\n", "/run/systemd/journal/socket")
except BlockingIOError:
    pass
"""


def seconds(time):
    return datetime.fromisoformat(time).timestamp()


def stolen_seconds():
    """What a hypervisor has taken from the machine that runs the emulator."""
    return int(Path("/proc/stat").read_text(encoding="ascii").split()[8]) / os.sysconf("SC_CLK_TCK")


def start_stopped(guest, command):
    """Starts a command that stops itself, and returns its pid once it has."""
    pid = guest.spawn(command)
    guest.wait_until(f"grep -q '^State:.T' /proc/{pid}/status", rescue=True)
    return pid


def override_unit(guest, unit, *lines):
    guest.dirty = True
    guest.write(f"/run/systemd/system/{unit}.service.d/test.conf", "\n".join(["[Service]", *lines, ""]))
    guest.run("systemctl daemon-reload")


@stalls.stall
def full_journal(s):
    """journald is stopped, and its socket is so full that the next sender blocks."""
    stalls.journald.set_up(s)
    s.guest.run("python3 -", stdin=FILL_JOURNAL_SOCKET.encode())


@stalls.stall
def hung_user_lookups(s):
    """/etc/passwd is behind a directory that must be read from a suspended disk: a lookup cannot even be killed."""
    stalls.filesystem.set_up(s, "users")
    s.do(f"""mkdir {s.mount}/etc; cp /etc/passwd {s.mount}/etc; umount {s.mount}; mount {s.source} {s.mount}
             mv /etc/passwd /etc/passwd.real; ln -s {s.mount}/etc/passwd /etc/passwd""",
         "mv /etc/passwd.real /etc/passwd")
    s.guest.root_stalled = True  # bash looks its user up, and busybox does not.
    s._undo.callback(setattr, s.guest, "root_stalled", False)
    s.begin("/usr/sbin/dmsetup suspend --nolockfs users", "/usr/sbin/dmsetup resume users")


@stalls.stall
def victim(s, mount="/mnt/data"):
    """dd writes to a frozen filesystem that is already mounted. It works while the root disk is stalled."""
    s.mount, s.path = mount, f"{mount}/victim"
    s.begin(f"fsfreeze --freeze {mount}", f"fsfreeze --unfreeze {mount}")  # busybox has only the long options.
    s.block(f"/run/rescue/dd if=/dev/zero of={s.path} count=1", "mnt_want_write")


class Witness:
    """Starts the unit, and watches it through what stays readable in any stall: /proc and the metrics in /run."""

    def __init__(self, service, engine, period, settings):
        self.service, self.guest, self.engine, self.period = service, service.guest, engine, period
        self.metrics = f"/run/{service.unit}.prom"
        self.processes = f"/sys/fs/cgroup/system.slice/{service.unit}.service/cgroup.procs"
        self.most_processes = 0
        self.stolen_before = stolen_seconds()
        self.guest.run(f"rm -f {self.metrics}", rescue=True)
        service.start(engine, {"sample.period": period, "incident.after": 2 * period, "metrics.file": self.metrics,
                               **settings})
        self.pid = service.property("MainPID")

    def _count_processes(self):
        self.most_processes = max(self.most_processes, len(self.guest.read(self.processes).split()))

    def metric(self, name):
        lines = self.guest.read(self.metrics).splitlines()
        self._count_processes()
        starts = (f"kstacks_{name} ", f"kstacks_{name}{{")
        return sum(float(line.split()[-1]) for line in lines if line.startswith(starts))

    def await_metric(self, name, least):
        wait_for(lambda: self.metric(name) >= least, f"{name} to reach {least} ({self.engine})", interval=1)

    def now(self):
        # date would read the time zone from the root disk.
        return int(self.guest.output("awk 'BEGIN { print systime() }'", rescue=True))

    def await_time(self, time):
        """Waits for a sample that is taken at that time or later."""
        self.await_metric("last_sample_timestamp_seconds", time)

    def watch(self, duration):
        self.await_time(self.now() + duration)

    def memory_mib(self):
        script = f"for pid in $(cat {self.processes}); do grep -s ^Pss: /proc/$pid/smaps_rollup; done"
        words = self.guest.output(script, check=False, rescue=True).split()
        sizes = [int(word) for word in words if word.isdigit()]
        assert len(sizes) >= 3, "the sampler, the spawner and the log writer at least"
        return sum(sizes) / 1024

    def helper(self, name):
        """The id of this recorder's helper with that name."""
        return int(self.guest.output(f"for pid in $(cat {self.processes}); do grep -sqx kstacks-{name} /proc/$pid/comm "
                                     "&& echo $pid; done", check=False, rescue=True))

    def restart(self):
        self.guest.run(f"rm {self.metrics}; systemctl restart {self.service.unit}")
        self.pid = self.service.property("MainPID")

    def task(self, tid, condition=lambda task: True):
        """The task as an incident of the report has it, once the condition holds."""
        def find():
            self._count_processes()
            tasks = (task for incident in self.service.report()["incidents"] for task in incident["tasks"])
            return next((task for task in tasks if task["tid"] == tid and condition(task)), None)
        return wait_for(find, f"task {tid} in an incident ({self.engine})", interval=1)

    def finish(self):
        """Checks that the recorder lived, and took and stored every sample in order. Returns all the records."""
        assert (self.service.property("MainPID"), self.service.property("NRestarts")) == (self.pid, "0")
        wait_for(lambda: self.metric("log_writable"), "the log to catch up", interval=1)
        ended = self.now()
        self.service.stop()
        records = read_records(self.service)
        assert_in_order(records)
        assert sample_times(records)[-1] >= ended - 2 * self.period
        assert [record for record in records if record["type"] == "gap"] == []
        # Stolen time excuses a missed sample, but never two in a row.
        stolen = stolen_seconds() - self.stolen_before
        longest = 2 * self.period + min(stolen, self.period)
        for run in {record["run"] for record in records}:
            times = sample_times(record for record in records if record["run"] == run)
            late = [(a, b - a) for a, b in zip(times, times[1:]) if b - a >= longest]
            due = round((times[-1] - times[0]) / self.period) + 1 - stolen // self.period
            assert not late and len(times) >= due, f"samples were missed ({self.engine}): {times}"
        return records


def sample_times(records):
    return [seconds(record["time"]) for record in records if record["type"] == "sample"]


def read_records(service):
    """Those of all files, oldest first. Only the last line may be unfinished."""
    with tempfile.TemporaryDirectory() as copy:
        service.guest.get(service.log_directory, copy)
        # For a moment a rotated file is there in both forms.
        rotated = {path.name.removesuffix(".zst"): path for suffix in ("", ".zst")
                   for path in Path(copy).glob(f"*/kstacks-*.jsonl{suffix}")}
        files = [path for _, path in sorted(rotated.items())] + list(Path(copy).glob("*/kstacks.jsonl"))
        text = subprocess.check_output(["zstd", "-dcf", *files], stdin=subprocess.DEVNULL)
    return [json.loads(line) for line in text.split(b"\n")[:-1]]


def assert_in_order(records):
    """No record is lost, doubled or out of place."""
    runs = [record["run"] for record in records]
    assert runs == sorted(runs, key=runs.index)
    for run in set(runs):
        numbers = [record["seq"] for record in records if record["run"] == run]
        assert numbers == list(range(1, len(numbers) + 1))


@contextlib.contextmanager
def witnesses(guest, period=PERIOD_SECONDS, log_mount=None, engines=("bpf", "proc"), settings=({}, {})):
    """A Witness for each engine, with its own settings, side by side, so that one fault tests both."""
    guest.run("dmesg -c >/dev/null", rescue=True)
    services = Service(guest), SecondService(guest)
    yield [Witness(service, engine, period,
                   {**({"log.directory": f"{log_mount}/{engine}"} if log_mount else {}), **own})
           for service, engine, own in zip(services, engines, settings)]
    if not guest.dirty:
        for service in services:
            service.reset()
