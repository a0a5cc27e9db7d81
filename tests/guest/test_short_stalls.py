"""Short stalls on real storage: their lengths, files and wakers, and who is named beside them."""
import statistics
from datetime import datetime

import pytest

from harness.guest import wait_for
from harness.layers import Layers, stuck_incidents
from harness.service import Service

LOG_WARNING = 4
# A commit takes 20 ms on it, and 300 ms behind a full queue.
QUEUED_DISK = """modprobe null_blk gb=1 memory_backed=1 irqmode=2 mbps=4 completion_nsec=5000000 hw_queue_depth=32 \\
                     max_sectors=128
                 echo none >/sys/block/nullb0/queue/scheduler"""
BACKUP = "unit backup sh -c '{}; while :; do dd if=/dev/zero of={}/dump bs=2M count=100 oflag=direct; done'"


def start(guest, script, period="2s"):
    layers = Layers(guest)
    layers.run(script)
    recorder = Service(guest)
    recorder.start("bpf", {"sample.period": period, "incident.after": "10s"})
    return layers, recorder


def waits_of(recorder, comm, count, options=""):
    def enough():
        found = [wait for wait in recorder.report(options)["longest_waits"]
                 if wait["comm"] == comm and wait.get("traced")]
        return len(found) >= count and found
    recorder.await_samples(1)
    return wait_for(enough, f"{count} waits of {comm}", interval=0.5)


def assert_no_alarm(recorder):
    assert stuck_incidents(recorder) == [] and recorder.journal(f"--priority {LOG_WARNING}") == []


@pytest.mark.parametrize("volumes", [False, pytest.param(True, marks=pytest.mark.full)], ids=["one-fs", "two-volumes"])
def test_a_database_beside_a_backup(guest, volumes):
    layout = """filesystem $(linear vg-data /dev/nullb0) /srv/data
                filesystem $(map vg-dump "0 $SECTORS linear /dev/nullb0 $SECTORS") /srv/dump"""
    layers, recorder = start(guest, f"""{QUEUED_DISK}; {layout if volumes else "filesystem /dev/nullb0 /srv/data"}
                                        mkdir -p /srv/data/dump; database /srv/data""")
    layers.run(f"unit backup dd if=/dev/zero of=/srv/{'' if volumes else 'data/'}dump/all bs=2M count=140 oflag=direct")
    recorder.await_samples(1)
    slowdown = wait_for(lambda: recorder.report("--unit postgresql")["slowdowns"], "a slowdown", interval=0.5)[0]

    [victim], actor = [v for v in slowdown["victims"] if v["task"]["syscall"] == "fsync"], slowdown["actor"]
    assert (actor["unit"], actor["comm"], slowdown["device"]) == ("backup.service", "dd", "nullb0")
    assert (victim["task"]["unit"], victim["task"]["resource"]["mount"]) == ("postgresql.service", "/srv/data")
    assert victim["median_us"] >= 100000 and actor["share"] > 50
    text = " ".join(guest.output("kstacks report --unit postgresql").split())
    assert "times in fsync on /srv/data, typically" in text and "backup.service likely did about" in text
    assert ("postgresql.service", "/srv/data/postgresql") in [
        (wait.get("unit"), wait.get("resource", {}).get("path")) for wait in waits_of(recorder, "postgres", 3)]
    assert_no_alarm(recorder)


@pytest.mark.full
def test_a_backup_that_slows_only_itself_is_no_slowdown(guest):
    layers, recorder = start(guest, f"""{QUEUED_DISK}; filesystem /dev/nullb0 /srv/dump
                                        filesystem /dev/vdb /srv/data; database /srv/data""")
    layers.run(BACKUP.format("true", "/srv/dump"))
    waits_of(recorder, "dd", 30, "--unit backup")
    recorder.stop()
    assert recorder.report("--unit backup")["slowdowns"] == []
    assert_no_alarm(recorder)


@pytest.mark.full
def test_a_backup_to_another_disk_is_not_blamed(guest):
    """The database's disk is slow by itself, and the backup has a file open on it."""
    layers, recorder = start(guest, f"""{QUEUED_DISK}; filesystem /dev/nullb0 /srv/dump; modprobe dm-delay
                                        slow=$(map vg-data "0 $SECTORS delay /dev/vdb 0 0 /dev/vdb 0 120")
                                        filesystem $slow /srv/data; database /srv/data""")
    layers.run(BACKUP.format("exec 3</srv/data/postgresql", "/srv/dump"))
    waits_of(recorder, "postgres", 40, "--unit postgresql")
    recorder.stop()
    assert recorder.report()["slowdowns"] == []


@pytest.mark.full
def test_three_disks_are_told_apart(guest):
    """One is flooded directly and one through the page cache. The third is slow by itself, and gets a light writer."""
    layers, recorder = start(guest, """modprobe null_blk nr_devices=0
        disk() {
            local name=$1; shift; mkdir /sys/kernel/config/nullb/$name
            for pair in size=320 memory_backed=1 irqmode=2 "$@" power=1; do
                echo ${pair#*=} >/sys/kernel/config/nullb/$name/${pair%=*}
            done
            echo none >/sys/block/$name/queue/scheduler; filesystem /dev/$name /srv/$name
        }
        disk slow completion_nsec=120000000 hw_queue_depth=256
        for name in direct cached; do disk $name mbps=4 completion_nsec=5000000 hw_queue_depth=32 max_sectors=128; done
        cp /bin/dd /run/commit
        for name in slow direct cached; do
            unit db-$name sh -c "while :; do /run/commit if=/dev/zero of=/srv/$name/wal bs=8k count=1 oflag=append \\
                                             conv=notrunc,fsync status=none; done"
        done""")
    waits_of(recorder, "commit", 25, "--unit db-slow")
    layers.run("""unit light-slow dd if=/dev/zero of=/srv/slow/log bs=128k oflag=direct count=2000
                  unit backup-cached dd if=/dev/zero of=/srv/cached/dump bs=1M count=200 conv=fsync
                  unit backup-direct dd if=/dev/zero of=/srv/direct/dump bs=2M count=140 oflag=direct""")

    def blamed():
        return {(found["device"], found["actor"]["unit"]) for found in recorder.report()["slowdowns"]}
    expected = {("direct", "backup-direct.service"), ("cached", "backup-cached.service")}
    wait_for(lambda: blamed() >= expected, "both backups", interval=2)
    wait_for(lambda: len(recorder.report()["incidents"]) >= 2, "the slow incidents", interval=2)
    recorder.stop()
    assert blamed() == expected, recorder.report()["slowdowns"]
    for incident in recorder.report()["incidents"]:
        units = {task["unit"] for task in incident["tasks"] if task.get("unit")}
        assert len({unit.split("-")[-1] for unit in units}) <= 1, incident["summary"]


def test_an_interrupt_on_an_idle_cpu_and_a_brief_freeze(guest):
    """Each process is gone before anything could be read of it."""
    layers, recorder = start(guest, """modprobe null_blk gb=1 irqmode=2 completion_nsec=200000000
                                       filesystem /dev/vdb /srv/data; mkdir /srv/data/app""", "1h")
    layers.run("""unit reader --wait dd if=/dev/nullb0 of=/dev/null bs=4k count=20 iflag=direct
                  mkfifo /run/go; unit app sh -c 'exec >/srv/data/app/log; read -r _ </run/go; exec echo late'
                  await test -e /srv/data/app/log; fsfreeze -f /srv/data; echo >/run/go
                  await grep -q '^State:.D' /proc/$(main_pid app)/status; sleep 0.3; fsfreeze -u /srv/data""")
    [frozen] = wait_for(lambda: recorder.report("--unit app --cause fs-frozen")["longest_waits"], "the last wait")

    reads = [wait for wait in recorder.report("--unit reader")["longest_waits"]
             if wait.get("resource", {}).get("device") == "nullb0"]
    assert len(reads) == 20 and statistics.median(wait["waited_us"] for wait in reads) > 195000
    # The reads followed one another, so none can have lasted past the start of the next.
    spans = sorted((datetime.fromisoformat(wait["since"]).timestamp(), wait["waited_us"] / 1e6) for wait in reads)
    assert all(start + length < following + 0.005 for (start, length), (following, _) in zip(spans, spans[1:]))
    for wait in reads:
        assert (wait["cause"], wait["resource"]["path"]) == ("block-io", "/dev/nullb0")
        assert wait["waker"]["interrupt"] and not {"tid", "comm"} & set(wait["waker"])

    assert frozen["waited_us"] >= 295000 and frozen["waker"]["comm"] == "fsfreeze"
    assert {"path": "/srv/data/app/log", "mount": "/srv/data", "device": "vdb"}.items() <= frozen["resource"].items()
    # The kernel's idle workers sleep in a state that has the bit of D.
    assert not [wait for wait in recorder.report()["longest_waits"] if "worker_thread" in wait["kernel_stack"][0]]
