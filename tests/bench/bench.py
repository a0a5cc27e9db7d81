"""What the benchmarks of the recorder share."""
import contextlib
import ctypes
import datetime
import json
import os
import pathlib
import re
import signal
import subprocess
import sys
import tempfile
import time

BUILD = pathlib.Path(os.environ.get("KSTACKS_BUILD", pathlib.Path(__file__).resolve().parents[2] / "build"))
# The shell is the namespace's init, and reaps orphans. /run is private, for the spool.
IN_NAMESPACE = ["unshare", "--pid", "--fork", "--mount", "--mount-proc", "--kill-child", "sh", "-c",
                'mount -t tmpfs tmpfs /run && "$@"; exit $?', "sh"]


def enter_namespace():
    """Runs this program again in a PID namespace of its own, with --inside."""
    os.execvp("unshare", [*IN_NAMESPACE, *sys.argv, "--inside"])


class Recorder:
    """`kstacks record` in a directory of its own, with the default settings unless it is given others."""

    def __init__(self, engine, *options, config=""):
        self.directory = tempfile.TemporaryDirectory()
        self.logs = pathlib.Path(self.directory.name)
        self.config = self.logs / "settings"
        self.config.write_text(config)
        self.process = subprocess.Popen([BUILD / "kstacks", "record", "-c", self.config, "--engine", engine,
                                         "--log-dir", self.logs, *options], stderr=subprocess.DEVNULL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()
        self.directory.cleanup()

    def reload(self, config):
        """Returns when the new settings hold."""
        reloads = self._read_log("log").count(b"reason=reload")
        self.config.write_text(config)
        self.process.send_signal(signal.SIGHUP)
        while self._read_log("log").count(b"reason=reload") == reloads:
            time.sleep(0.01)

    def await_start(self):
        while not self.log_bytes():
            time.sleep(0.01)

    def _total(self, measure):
        if self.process.poll() is not None:
            sys.exit(f"kstacks record ended with status {self.process.returncode}")
        total, pids = 0, [self.process.pid]
        for pid in pids:
            with contextlib.suppress(OSError):
                pids += map(int, pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
                total += measure(pid)
        return total

    def cpu_seconds(self):
        return self._total(cpu_seconds)

    def memory_mib(self):
        """The maps that the recorder has mapped count twice, so this errs on the high side."""
        return self._total(pss_kib) / 1024 + bpf_bytes(self.process.pid) / 2**20

    def _read_log(self, kind):
        """All of one kind of log, rotated files included, as it was before compression."""
        names = {path.name.removesuffix(".zst") for path in self.logs.glob(f"kstacks*.{kind}*")}
        paths = [self.logs / name for name in sorted(names) if name.endswith(kind)]
        return b"".join(path.read_bytes() if path.exists() else subprocess.check_output(["zstdcat", f"{path}.zst"])
                        for path in paths)

    def log_bytes(self):
        return len(self._read_log("log")) + len(self._read_log("jsonl"))

    def samples_between(self, start, end):
        records = map(json.loads, self._read_log("jsonl").split(b"\n")[:-1])
        return [record for record in records if record["type"] == "sample"
                and start <= datetime.datetime.fromisoformat(record["time"]).timestamp() < end]

    def report(self):
        return json.loads(subprocess.check_output([BUILD / "kstacks", "report", "--json", self.logs]))


def cpu_seconds(pid):
    """Of the process, to the nanosecond, and of its children that have ended, to the clock tick."""
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    ended = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return time.clock_gettime(clock.value) + sum(map(int, ended)) / os.sysconf("SC_CLK_TCK")


def pss_kib(pid):
    return int(pathlib.Path(f"/proc/{pid}/smaps_rollup").read_text().partition("\nPss:")[2].split()[0])


def bpf_bytes(pid):
    """Of the maps and programs that the process holds, by the kernel's account."""
    total = 0
    for path in pathlib.Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            total += sum(map(int, re.findall(r"^memlock:\s+(\d+)", path.read_text(), re.M)))
    return total


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))
