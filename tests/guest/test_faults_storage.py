"""The logs come through a full or read-only disk, lost files, a full spool and kill -9, on ext4 and under the unit.

tests/system/test_storage.py has more cases of each, on the host's kernel."""
import json
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import faults, stalls
from harness.guest import BUILD, wait_for

pytestmark = pytest.mark.full

ENGINES = ("bpf", "proc")
KILLS = 200

# Half of the kills take the helpers too. After each, what is left is copied before the next run can repair it.
KILL_LOOP = r"""
engine=$1 kills=$2 RANDOM=9
mkdir -p /var/tmp/kills/$engine/logs; cd /var/tmp/kills/$engine
printf '[sample]\nperiod = 20ms\nstates = D\n[incident]\nafter = 200ms
[log]\nmax_file_size = 6K\njournal = no\nkernel_log = no\n' >conf
record="kstacks record -c conf --engine $engine --log-dir logs"
shopt -s nullglob
for ((round = 0; round < kills; round++)); do
    exec {said}< <(exec $record 2>&1)
    pid=$! line=
    until [[ $line == *"recording every"* ]]; do read -ru $said line; done
    /run/rescue/usleep $((RANDOM * 10))
    read -r spawner </proc/$pid/task/$pid/children || true
    read -r helpers </proc/$spawner/task/$spawner/children || true
    ((RANDOM % 2)) || helpers=
    kill -9 $helpers $pid 2>/dev/null
    wait $pid || [ $? = 137 ]
    exec {said}<&-
    flock logs /run/rescue/sh -c 'mkdir $0; cp "$@" $0; set -- logs/*.zst; [ ! -e $1 ] || ln "$@" $0' \
        after-$round logs/*.log logs/*.jsonl
done
$record --duration 2
"""


def warnings(witness):
    return [entry["MESSAGE"] for entry in witness.service.journal("PRIORITY=4") if "KSTACKS_INCIDENT" not in entry]


def assert_one_warning(witness, words):
    [warning] = wait_for(lambda: warnings(witness), "the warning in the journal")
    assert words in warning


def assert_recorded(witness, stall):
    task = witness.task(stall.tids[0])
    assert task["cause"] == "fs-frozen" and task["kernel_stack"]


def await_unwritable(both):
    for witness in both:
        wait_for(lambda: witness.metric("samples_total") and not witness.metric("log_writable"), "a write to fail")


def record_a_stall_meanwhile(guest, both):
    """A buffered write may not meet a stalled disk, but the sync of an incident does."""
    with faults.victim(guest) as stall:
        for witness in both:
            witness.await_metric("incidents_total", 1)
        await_unwritable(both)
    return stall


def assert_caught_up(both, stall, warning):
    for witness in both:
        witness.finish()
        assert_recorded(witness, stall)
        assert_one_warning(witness, warning)


def test_log_disk_is_full(guest):
    with stalls.filesystem(guest), stalls.filesystem(guest, "logs", mib=16) as logs:
        with faults.witnesses(guest, log_mount=logs.mount) as both:
            # ext4 frees some of what it had reserved for the first filler once that is written out.
            guest.run(f"for i in 1 2 3; do ! cat /dev/zero >{logs.mount}/filler$i; sync -f {logs.mount}; done")
            stall = record_a_stall_meanwhile(guest, both)
            guest.run(f"rm {logs.mount}/filler*")
            assert_caught_up(both, stall, "No space left on device")


def test_log_disk_turns_read_only_under_open_files(guest):
    guest.dirty = True
    with stalls.filesystem(guest) as data, stalls.filesystem(guest, "logs") as logs:
        with faults.witnesses(guest, log_mount=logs.mount) as both:
            both[0].watch(2)
            # mount refuses while files are open for writing. The emergency remount does not, and takes every disk.
            guest.run("echo u >/proc/sysrq-trigger", rescue=True)
            guest.wait_until("dmesg | grep 'Emergency Remount complete'", rescue=True)
            guest.run(f"mount -o remount,rw /dev/vda /; mount -o remount,rw {data.mount}")
            await_unwritable(both)
            stall = record_a_stall_meanwhile(guest, both)
            guest.run(f"mount -o remount,rw {logs.mount}")
            assert_caught_up(both, stall, "Read-only file system")


def test_log_directory_is_deleted(guest):
    with stalls.filesystem(guest), stalls.filesystem(guest, "logs") as logs:
        with faults.witnesses(guest, log_mount=logs.mount) as both:
            for witness in both:
                witness.service.await_samples(1)
                # A writer that made new files in the meantime would fail rm.
                writer = witness.helper("log")
                guest.run(f"kill -STOP {writer}; rm -r {witness.service.log_directory}; kill -CONT {writer}",
                          rescue=True)
            with faults.victim(guest) as stall:
                for witness in both:
                    assert_recorded(witness, stall)
            for witness in both:
                witness.service.stop()
                records = faults.read_records(witness.service)
                numbers = [record["seq"] for record in records[1:]]
                assert (records[0]["type"], records[-1]["type"]) == ("checkpoint", "stop")
                assert numbers == list(range(numbers[0], numbers[-1] + 1))
                assert_one_warning(witness, "was deleted")


def test_log_file_is_moved_away(guest):
    with stalls.filesystem(guest), faults.witnesses(guest) as both:
        for witness in both:
            witness.service.await_samples(1)
            guest.run(f"mv {witness.service.log_directory}/kstacks.jsonl /var/log/moved-{witness.engine}")
        with faults.victim(guest) as stall:
            for witness in both:
                assert_recorded(witness, stall)
        for witness in both:
            witness.service.stop()
            before = [json.loads(line) for line in guest.read(f"/var/log/moved-{witness.engine}").splitlines()]
            after = faults.read_records(witness.service)
            faults.assert_in_order(before + after)
            assert (after[0]["type"], after[-1]["type"]) == ("checkpoint", "stop")
            assert_one_warning(witness, "was moved away")


def test_spool_fills_while_the_log_disk_stalls(guest):
    guest.dirty = True
    spools = [f"/run/spool-{engine}" for engine in ENGINES]
    for spool in spools:
        guest.run(f"mkdir {spool}; mount -t tmpfs -o size=128K tmpfs {spool}")  # Holds all but the samples.
    # Running tasks would fill the spool too, with records that rank as high as those of the stalls.
    settings = [{"log.spool_directory": spool, "sample.period": 0.1, "sample.states": "D", "incident.after": 2}
                for spool in spools]
    # A second freeze of the same filesystem would continue the first incident.
    with stalls.filesystem(guest), stalls.filesystem(guest, "other") as other, stalls.filesystem(guest, "logs") as logs:
        with faults.witnesses(guest, log_mount=logs.mount, settings=settings) as both:
            with stalls.suspend(guest, "logs"):
                first = record_a_stall_meanwhile(guest, both)
                for witness in both:
                    witness.await_metric("records_dropped_total", 1)
                opened = [witness.metric("incidents_total") for witness in both]
                with faults.victim(guest, other.mount) as last:
                    for witness, before in zip(both, opened):
                        witness.await_metric("incidents_total", before + 1)
                both[0].watch(2)
            for witness in both:
                wait_for(lambda: any("spool was full" in gap["reason"] for gap in witness.service.report()["gaps"]),
                         "the gap")
                witness.service.stop()
                assert_recorded(witness, first)
                assert_recorded(witness, last)
                records = faults.read_records(witness.service)
                gaps = [record for record in records if record["type"] == "gap" and "spool was full" in record["text"]]
                assert all(a["seq"] < b["seq"] for a, b in zip(records, records[1:]))
                holes = [(a, b) for a, b in zip(records, records[1:]) if b["seq"] > a["seq"] + 1]
                assert holes
                # Only samples went: both incidents have their onset and their end, and so have their waits.
                events = [record["event"] for record in records
                          if record["type"] == "incident" and record["incident"]["cause"] == "fs-frozen"]
                assert events.count("opened") == events.count("closed") == 2
                begun = {task["tid"] for record in records if record["type"] == "begin" for task in record["tasks"]}
                ended = {wait[1] for record in records if record["type"] == "end" for wait in record["waits"]}
                assert {*first.tids, *last.tids} <= begun & ended
                for a, b in holes:
                    assert any(gap["start"] <= b["time"] and a["time"] <= gap["end"] for gap in gaps)


def read_directory(directory, unpacked):
    """{name without .zst: content}. Compressed files never change, so `unpacked` keeps them for the next call."""
    files = {path.name: path.read_bytes() for path in directory.iterdir() if path.suffix in (".log", ".jsonl")}
    for path in directory.glob("*.zst"):
        if path.stem not in unpacked:
            unpacked[path.stem] = subprocess.check_output(["zstd", "-dc", path])
        files[path.stem] = unpacked[path.stem]
    return files


def record_lines(files, kind="kstacks"):
    """The whole lines of KIND.jsonl and its rotated copies, in the order of the checkpoints that open them.

    The names may sort otherwise: START covers a late record too, and here a file lasts only a few samples.
    """
    parts = [files[name].split(b"\n")[:-1] for name in files if name.startswith(kind) and name.endswith(".jsonl")]
    parts = sorted(filter(None, parts), key=lambda lines: json.loads(lines[0])["time"])
    return [line for lines in parts for line in lines]


def assert_kills_lost_nothing(home):
    unpacked, lines = {}, []
    for directory in [*(home / f"after-{round}" for round in range(KILLS)), home / "logs"]:
        files = read_directory(directory, unpacked)
        before, lines = lines, record_lines(files)
        assert lines[:len(before)] == before
        assert sum(not data.endswith(b"\n") for data in files.values() if data) <= 1
        if lines:
            report = json.loads(subprocess.check_output([BUILD / "kstacks", "report", "--json", directory]))
            assert report["problems"] == []
            assert report["samples"] == sum(b'"type":"sample"' in line for line in lines)
    records = [json.loads(line) for line in lines]
    faults.assert_in_order(records)
    assert records[-1]["type"] == "stop"
    briefs = [(record["run"], record["seq"]) for record in map(json.loads, record_lines(files, "incidents"))]
    assert len(set(briefs)) == len(briefs) > KILLS / 2
    assert len({record["run"] for record in records}) > KILLS / 2 and len(unpacked) > KILLS / 4


def test_kill_at_200_random_moments(guest):
    guest.dirty = True
    guest.write("/run/kill-loop", KILL_LOOP)
    guest.run("sleep 1d | /opt/fixtures/blocked -n churn -l 15 >/dev/null 2>&1 &")
    guest.run(f"bash -e /run/kill-loop bpf {KILLS} & bash -e /run/kill-loop proc {KILLS}; wait $!", timeout=3000)
    with tempfile.TemporaryDirectory() as copy:
        guest.get("/var/tmp/kills", copy)
        for engine in ENGINES:
            assert_kills_lost_nothing(Path(copy, "kills", engine))
