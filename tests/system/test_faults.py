"""The recorder at its default period beside 10,000 tasks in D. tests/guest has the faults that need a machine."""
import json
import os
import pathlib
import subprocess
from datetime import datetime

import pytest

from support import FIXTURES, KSTACKS, kstacks_json, threads_in, wait_for

CROWD = 10500  # More than a sample holds.
PERIOD_SECONDS = 2
MAX_MEMORY_MIB = 96

pytestmark = pytest.mark.skipif(not os.environ.get("KSTACKS_FULL"), reason="a long test: needs tests/run --full")


def memory_mib():
    """Of all processes of kstacks."""
    processes = [path.parent for path in pathlib.Path("/proc").glob("[0-9]*/comm")
                 if path.read_text().startswith("kstacks")]
    lines = [line for process in processes for line in (process / "smaps_rollup").read_text().splitlines()]
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024


@pytest.fixture(scope="module")
def crowd():
    """One for both engines, since it takes seconds to start and to end."""
    command = [FIXTURES / "blocked", "-t", str(CROWD)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        wait_for(lambda: len(threads_in(process.pid, "D")) == CROWD, "the crowd to block")
        yield
        # Killing a parent of so many children takes the kernel far longer than their own exits do.
        process.stdin.close()
        assert process.stdout.readline() + process.stdout.readline() == b"ready\nreleased\n"
        process.kill()


@pytest.mark.usefixtures("crowd")
def test_10000_tasks_in_d(engine, spawn, tmp_path):
    settings = tmp_path / "kstacks.conf"
    settings.write_text("[incident]\nafter = 2\n"
                        f"[log]\njournal = no\nkernel_log = no\nspool_directory = {tmp_path}/spool\n")
    recorder = spawn("nice", "-n", "-10", KSTACKS, "record", "-c", settings, "--engine", engine,
                     "--log-dir", tmp_path / "log", stderr=subprocess.DEVNULL)
    brief = tmp_path / "log" / "incidents.jsonl"
    wait_for(lambda: brief.exists() and '"opened"' in brief.read_text(), "the incident")
    wait_for(lambda: kstacks_json("report", tmp_path / "log")["samples"] >= 3, "three samples")
    assert 0 < memory_mib() <= MAX_MEMORY_MIB
    recorder.terminate()
    assert recorder.wait() == 0

    files = sorted((tmp_path / "log").glob("kstacks*.jsonl*"))
    records = [json.loads(line) for line in subprocess.check_output(["zstd", "-dcf", *files]).splitlines()]
    assert [record for record in records if record["type"] == "gap"] == []
    samples = [record for record in records if record["type"] == "sample"]
    times = [datetime.fromisoformat(sample["time"]).timestamp() for sample in samples]
    assert max(later - earlier for earlier, later in zip(times, times[1:])) < 2 * PERIOD_SECONDS
    assert len(times) >= round((times[-1] - times[0]) / PERIOD_SECONDS) + 1
    assert samples[-1]["blocked"] == CROWD and samples[-1]["omitted"] > 0
    assert [record["incident"]["cause"] for record in records if record.get("event") == "opened"] == ["process-wait"]
