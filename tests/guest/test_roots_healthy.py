"""Loads that only look like stalls never warn, and are told by what makes them slow."""
import pytest

from harness.guest import wait_for
from harness.layers import Layers, await_root, stuck_incidents

LOG_WARNING = 4
WRITE = "unit copy {} dd if=/dev/zero of={} bs=1M count={} {}"

# The set-up, the load, and the condition and name of the root, if it is to have one.
LOADS = {
    "raid-check": ("mirror $(loop a) $(loop b); echo 1000 >/proc/sys/dev/raid/speed_limit_max",
                   "echo check >/sys/block/md0/md/sync_action", "resync md0"),
    "sync-to-slow-disk": ("filesystem $(slow_disk) /mnt/usb",
                          "dd if=/dev/zero of=/mnt/usb/film bs=1M count=120 status=none; unit copy sync",
                          "saturated usb"),
    "sync-to-lvm-on-slow-disk": ("filesystem $(linear vg-usb $(slow_disk)) /mnt/usb",
                                 "dd if=/dev/zero of=/mnt/usb/film bs=1M count=150 status=none; unit copy sync",
                                 "saturated usb"),
    "unmount-of-slow-disk": ("filesystem $(slow_disk) /mnt/usb",
                             "dd if=/dev/zero of=/mnt/usb/film bs=1M count=120 status=none; unit copy umount /mnt/usb",
                             "saturated usb"),
    "xfs-on-crypt-on-slow-disk": ("FS=xfs filesystem $(crypt luks $(slow_disk)) /mnt/usb",
                                  WRITE.format("", "/mnt/usb/film", 170, "conv=fsync"), "saturated usb"),
    "sync-behind-a-limit": ("filesystem /dev/vdb /srv/data",
                            WRITE.format("-p 'IOWriteBandwidthMax=/dev/vdb 512K'", "/srv/data/big", 30, "conv=fsync")
                            + "; await test -s /srv/data/big; unit admin sync", "io-limit /system.slice/copy.service"),
    "nfs-over-thin-link": ("""nfs /mnt/nas vers=4.2; ip link set lo mtu 1500
                              tc qdisc add dev lo root tbf rate 1500kbit burst 64k latency 50ms""",
                           WRITE.format("", "/mnt/nas/big", 20, "conv=fsync"), "slow-server nas1"),
    "own-io-limit": ("filesystem /dev/vdb /srv/data",
                     WRITE.format("-p 'IOWriteBandwidthMax=/dev/vdb 128K'", "/srv/data/big", 20, "conv=fsync"),
                     "io-limit /system.slice/copy.service"),
    "own-io-limit-v1": ("""mkdir /run/blkio; mount -t cgroup -o blkio blkio /run/blkio; mkdir /run/blkio/batch
                           echo "$(</sys/block/vdb/dev) 65536" >/run/blkio/batch/blkio.throttle.write_bps_device""",
                        """unit copy sh -c 'echo 0 >/run/blkio/batch/cgroup.procs
                                            exec dd if=/dev/zero of=/dev/vdb bs=1M oflag=direct'""", "io-limit /batch"),
    "own-memory-high": ("true", "unit copy -p MemoryHigh=4M /run/rescue/stall allocate 64",
                        "memory-high /system.slice/copy.service"),
    "own-memory-max": ("""modprobe dm-delay; mkswap -q $(map vg-swap "0 $SECTORS delay /dev/vdb 0 20 /dev/vdb 0 0")
                          swapon /dev/mapper/vg-swap""",
                       "unit copy -p MemoryMax=24M /run/rescue/load touch 64", "memory-max /system.slice/copy.service"),
    "slow-module": ("modprobe sd_mod", "unit copy modprobe scsi_debug delay=500", "module-loading module loader"),
    "io_uring-polling": ("true", "unit copy /run/rescue/load poll", None),
    "starved-in-a-long-call": ("true", """unit busy -p CPUAffinity=0 -p CPUWeight=2000 sh -c 'while :; do :; done'
                                          unit copy -p CPUAffinity=0 dd if=/dev/urandom of=/dev/null bs=64M""", None),
}
USUAL = ("sync-to-slow-disk",)


@pytest.mark.parametrize("name", [name if name in USUAL else pytest.param(name, marks=pytest.mark.full)
                                  for name in LOADS])
def test_healthy_load(guest, name):
    build, load, root = LOADS[name]
    layers = Layers(guest)
    layers.run(build)
    recorders = layers.start()
    layers.run(load)
    for recorder in recorders if root else []:
        condition, root_name = root.split(" ", 1)
        assert await_root(recorder, condition)["root"]["name"] == root_name, recorder.engine

    for recorder in recorders:
        recorder.await_samples(12)
        assert layers.check().returncode == 0
    for recorder in recorders:
        assert [incident["summary"] for incident in stuck_incidents(recorder)] == [], recorder.engine
        assert [entry["MESSAGE"] for entry in recorder.journal(f"--priority {LOG_WARNING}")] == [], recorder.engine


# With no recorder, only a single wait that outlasts `after` gets a verdict. This makes an NFS request take about 7 s.
SLOWER = {"sync-to-lvm-on-slow-disk": "",
          "nfs-over-thin-link": "tc qdisc change dev lo root tbf rate 300kbit burst 64k latency 50ms"}


@pytest.mark.full
@pytest.mark.parametrize("name", SLOWER)
def test_now_with_no_recorder_calls_it_slow(guest, name):
    build, load, _ = LOADS[name]
    layers = Layers(guest)
    layers.run(f"{build}\n{SLOWER[name]}\n{load}")
    guest.write("/run/now.conf", "[incident]\nafter = 3s\n")
    kinds = []

    def look():
        kinds.extend(incident["kind"] for incident in layers.now("-c /run/now.conf")["incidents"])
        return len([kind for kind in kinds if kind != "brief"]) >= 5
    wait_for(look, "five verdicts")
    assert "stuck" not in kinds
