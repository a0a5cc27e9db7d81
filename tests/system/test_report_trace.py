"""What report makes of the trace's records."""
import re

import pytest

from recording import DATA, DISK, moment, task
from reports import report
from support import kstacks

SECRET_DATA = {**DATA, "mount": "/srv/ledger", "source": "/dev/mapper/vg-ledger"}
POD = {"namespace": "shop", "name": "orders-0", "uid": "6f1c2a9e", "container": "pg"}


def postgres(tid=900, **fields):
    return task(tid, "postgres", "block-io", DISK, SECRET_DATA, unit="pg.service", syscall="fsync", pod=POD, **fields)


def traced(whole, began, length):
    return {**whole, "since": moment(began), "since_is": "exact", "waited_us": int(length * 10**6), "traced": True}


def summed(example, start, end, *lengths):
    return {"task": example, "start": moment(start), "end": moment(end), "lengths": [list(pair) for pair in lengths],
            "total_us": sum(length * count for length, count in lengths)}


def slowdown(end, waits):
    return {"start": moment(10), "end": moment(end), "quiet_us": 10**7, "min_wait_us": 10**5, "device": "vg-ledger",
            "bytes_per_second": 4 << 20, "victims": [summed(postgres(), 10, end, (300000, waits), (900000, 1))],
            "actor": {"pid": 77, "comm": "tar", "unit": "backup@payroll.service", "action": "flooded", "share": 97,
                      "cmdline": ["tar", "cf", "/mnt/payroll.tar"]}}


@pytest.fixture
def logs(recording):
    """One listed and 199 summed waits of postgres, one of rsync, and a slowdown that is told twice."""
    recording.wait(20)
    crowd = {**postgres(), "pid": 0, "tid": 0}
    recording.write("trace", listed=[traced(postgres(waker={"tid": 5, "comm": "mount.nas7:/x"}), 12, 2),
                                     traced(task(50, "rsync", waker={"interrupt": True}), 17, 0.5)],
                    summed=[summed(crowd, 10, 14, (200000, 190), (400000, 8), (700000, 1))])
    recording.write("trace", slowdown=slowdown(18, 9))
    recording.wait(20)
    recording.write("trace", slowdown=slowdown(38, 40))
    return recording.save()


def figures(*arguments):
    return [(row["comm"], row["waits"], row["total_us"]) for row in report(*arguments)["top_waits"]]


def test_listed_and_summed_waits_are_one_row(logs):
    row = report(logs)["top_waits"][0]
    assert (row["waits"], row["total_us"], row["longest_us"], row["p99_us"]) == (200, 43900000, 2000000, 400000)
    text = kstacks("report", logs).stdout
    assert re.search(r"43s +200 +2s +400ms +postgres .* fsync on /srv/ledger", text) and "estimated" not in text
    assert re.search(r"500ms .* rsync\[50\] .* nfs +an interrupt", text)


def test_filters(logs):
    everything = figures(logs)
    for option in (["--unit", "pg"], ["--pod", "shop/*"], ["--mount", "/srv/ledger"], ["--cause", "block-io"]):
        found = report(logs, *option)
        assert figures(logs, *option) == everything[:1] and len(found["slowdowns"]) == 1
        assert [wait["tid"] for wait in found["longest_waits"]] == [900]
    assert figures(logs, "--since", moment(13)) == [("postgres", 1, 10**6), ("rsync", 1, 500000)]
    assert figures(logs, "--pid", 900) == [("postgres", 1, 2 * 10**6)]
    assert "199 waits of a storm" in " ".join(report(logs, "--pid", 900)["notes"])
    assert len(report(logs, "--unit", "backup@*")["slowdowns"]) == 1
    assert report(logs, "--pid", 50)["slowdowns"] == report(logs, "--since", moment(39))["slowdowns"] == []


def test_a_slowdown_is_shown_as_it_was_last_told(logs):
    [found] = report(logs)["slowdowns"]
    assert (found["end"], found["victims"][0]["waits"], found["victims"][0]["median_us"]) == (moment(38), 41, 300000)
    for style in ("text", "html"):
        text = " ".join(kstacks("report", logs, "--format", style).stdout.split())
        assert "waited 41 times in fsync on /srv/ledger, typically 300ms and up to 900ms." in text
        assert "In the 10s before, no such wait reached 100ms." in text
        assert "tar[77] backup@payroll.service likely did about 97% of the I/O on vg-ledger" in text
        assert "Longest waits" in text


@pytest.mark.parametrize("style", ["text", "json", "html", "folded"])
def test_redaction(logs, style):
    text = kstacks("report", logs, "--redact", "--format", style).stdout
    assert "postgres" in text and not re.findall("db1|ledger|payroll|nas7|shop|orders|6f1c2a9e", text)


def test_a_sampled_wait_takes_its_length_from_the_trace(recording):
    recording.wait(2)
    recording.block(postgres())
    recording.wait(4)
    recording.blocked.clear()
    recording.write("end", waits=[[1, 900, 2345678]], traced=[{"wait": 1, "traced": True}])
    found = report(recording.save())
    assert figures(recording.directory) == [("postgres", 1, 2345678)]
    assert [wait["waited_us"] for wait in found["longest_waits"]] == [2345678]


def test_only_the_untraced_part_of_a_sum_is_an_estimate(recording):
    recording.block(postgres(summed=True))
    recording.wait(20)
    recording.blocked.clear()
    recording.write("trace", listed=[traced(postgres(), 1, 7), traced(postgres(), 9, 7)])
    recording.write("end", waits=[[1, 900, 18 * 10**6]], traced=[{"wait": 1, "traced_us": 14 * 10**6}])
    rows = report(recording.save())["top_waits"]
    assert [(row["estimated"], row["total_us"]) for row in rows] == [(False, 14 * 10**6), (True, 4 * 10**6)]
    assert re.search(r"~4s +~1 +- +- +postgres", kstacks("report", recording.directory).stdout)
