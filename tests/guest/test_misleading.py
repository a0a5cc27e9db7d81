"""Stalls in which the obvious answer is wrong, or that the usual signs do not show."""
import json
import signal
import subprocess

import pytest

from harness import stalls
from harness.guest import wait_for
from harness.layers import await_root
from harness.service import is_stuck

pytestmark = [pytest.mark.full, pytest.mark.any_kernel]


def look(guest, engine):
    return json.loads(guest.output(f"kstacks now --json --engine {engine}"))


def task_in(incident, tid):
    return next((task for task in incident["tasks"] if task["tid"] == tid), None)


def test_an_export_that_is_mounted_twice_is_named_as_the_task_used_it(guest, service, engine):
    guest.run("mkdir -p /mnt/first; mount -t nfs -o vers=3,hard,nolock,timeo=20,retrans=1 nas1:/export /mnt/first")
    service.start(engine)
    with stalls.nfs(guest, mount="/mnt/second") as stall:
        incident = await_root(service, "unreachable", lambda incident: incident.get("resource"))
        assert incident["resource"]["mount"] == "/mnt/second"
        assert "/mnt/first" not in guest.output("kstacks report; kstacks now")
        stall.abandon()


def test_a_slow_unmount_is_not_blamed_on_the_root_filesystem(guest, service, engine):
    @stalls.stall
    def unmount(s):
        stalls._format(s, "ext4", "/dev/vdb", "/mnt/scratch")
        guest.run(f"head -c 1M /dev/zero >{s.path}")
        stalls._stop_disk(s, "scratch", "/dev/vdb")
        s.block(f"umount {s.mount}", "cleanup_mnt")

    service.start(engine)
    with unmount(guest) as stall:
        tid = stall.tids[0]
        first = service.await_incident(lambda incident: is_stuck(incident) and task_in(incident, tid))
        service.await_samples(8)
        # The root's own journal may truly wait for vda meanwhile, so only what is said of the unmount counts.
        later = [incident for incident in service.report()["incidents"] if task_in(incident, tid)]

        def seen_now():
            seen = look(guest, engine)
            return [{**incident, "tasks": seen["tasks"]} for incident in seen["incidents"] if tid in incident["tids"]]
        present = wait_for(seen_now, "the unmount's incident in `now`")
        for incident in (first, *later, *present):
            said = json.dumps([task_in(incident, tid).get("resource"),
                               *map(incident.get, ("resource", "root", "path", "summary"))])
            assert "vda" not in said and '"mount": "/"' not in said
        stall.abandon()


def test_a_device_that_has_resumed_is_no_longer_called_suspended(guest, service):
    @stalls.stall
    def suspended_above_a_dead_disk(s):
        guest.run("dmsetup create upper --table '0 262144 linear /dev/vdb 0'; dmsetup mknodes")
        stalls._format(s, "ext4", "/dev/mapper/upper", "/mnt/upper")
        guest.run(stalls._write(s))
        stalls.suspend.set_up(s, "upper")
        s.block(stalls._write(s).replace("conv=", "conv=notrunc,"), "fsync")

    service.start()
    with suspended_above_a_dead_disk(guest) as stall:
        first = await_root(service, "suspended")
        stalls._stop_disk(stall, "scratch", "/dev/vdb")
        guest.run("dmsetup resume --noudevsync upper")
        later = await_root(service, "no-completions", lambda incident: task_in(incident, stall.tids[0]))
        assert (later["id"], later["root"]["name"]) == (first["id"], "vdb") and "suspended" not in later["summary"]
        assert "suspended" not in guest.output("kstacks now --check", check=False)
        stall.abandon()


def test_a_hung_ps_is_linked_to_the_process_that_it_reads(guest, engine):
    with stalls.mmap_lock(guest) as stall:
        process = stall.processes[0]
        readers = [stall.block(command) for command in
                   ("ps aux", f"cat /proc/{process}/maps", f"env -C /proc/{process} cat environ")]

        def holders():
            tasks = {task["tid"]: task for task in look(guest, engine)["tasks"]}
            return [(tasks[tid].get("blocked_by") or {}).get("tid") for tid in readers]
        wait_for(lambda: holders() == [stall.holder] * 3, "each reader's holder")


def test_a_stopped_virtiofs_server(guest, service, tmp_path):
    """Such a mount is not listed in /sys/fs/fuse/connections, and its tasks sleep in S."""
    (tmp_path / "shared").mkdir()
    server = subprocess.Popen(["/usr/lib/qemu/virtiofsd", f"--socket-path={tmp_path}/socket", "-o",
                               f"source={tmp_path}/shared,cache=none,sandbox=chroot"])
    try:
        wait_for((tmp_path / "socket").exists, "the server's socket")
        guest.run("sync")
        guest.power_cut(["-object", "memory-backend-memfd,id=memory,size=1536M,share=on", "-numa", "node,memdev=memory",
                         "-chardev", f"socket,id=shared,path={tmp_path}/socket",
                         "-device", "vhost-user-fs-pci,chardev=shared,tag=shared"])
        guest.run("mkdir -p /mnt/shared; mount -t virtiofs shared /mnt/shared; ls /mnt/shared")
        service.start()
        service.await_samples(10)
        assert not [incident for incident in service.report()["incidents"] if incident["cause"] == "fuse"]

        server.send_signal(signal.SIGSTOP)
        pid = guest.spawn("mkdir /mnt/shared/new")
        incident = service.await_incident(lambda incident: task_in(incident, pid) and incident.get("resource"))
        assert (incident["kind"], incident["cause"], incident["resource"]["fstype"]) == ("stuck", "fuse", "virtiofs")
        for engine in ("bpf", "proc"):
            assert wait_for(lambda: task_in(look(guest, engine), pid), f"the task ({engine})")["cause"] == "fuse"
        assert "virtiofsd" in guest.output("kstacks report")
    finally:
        server.kill()
        server.wait()
