"""What the tests of kstacks report share. conftest.py offers the fixtures."""
import pytest

from recording import BACKUP, DATA, DISK, Recording, task, victim
from support import kstacks_json


@pytest.fixture
def time_zone(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1")


@pytest.fixture
def recording(tmp_path):
    return Recording(tmp_path / "logs")


@pytest.fixture
def day(recording):
    """An NFS lock chain from 100 s to 160 s across a rotation, a disk stall from 300 s to 330 s, and short waits."""
    recording.wait(100)
    recording.block(task(2541, "mkdir", unit="backup.service", resource={**BACKUP, "path": "/mnt/backup/2026"}))
    recording.wait(4)
    recording.block(*(victim(tid, 2541) for tid in range(3000, 3038)))
    recording.wait(6)
    recording.open("7f3a9c", [2541, *range(3000, 3038)], 2541, [("kernel", "nfs: server nas1 not responding")])
    recording.wait(20)
    recording.rotate()
    recording.wait(30)
    recording.close("7f3a9c")
    for _ in range(5):
        recording.block(task(77, "logrotate", "block-io", DISK, DATA))
        recording.wait(2)
        recording.release(77)
    recording.wait(30)
    recording.rotate()
    recording.wait(100)
    recording.stall("7fb001", [task(900, "postgres", "block-io", DISK, DATA, unit="pg@15.service", pid=899)], 30)
    recording.wait(70)
    return recording.save()


def report(*arguments, **options):
    return kstacks_json("report", *arguments, **options)


def ids(*arguments):
    return [incident["id"] for incident in report(*arguments)["incidents"]]


def gaps(*arguments):
    return [(gap["start"], gap["end"], gap["reason"]) for gap in report(*arguments)["gaps"]]
