"""The file, mount and device behind a wait, however the task came by them; and the evidence about them."""
import json

import pytest

from harness import faults, stalls
from harness.guest import wait_for

ENGINES = ("bpf", "proc")


def later(guest, command, prefix=""):
    """Starts a shell that runs `command` on SIGCONT."""
    return faults.start_stopped(guest, f"{prefix} /run/rescue/sh -c 'kill -STOP $$; {command}'")


def file_call(guest, arguments):
    return faults.start_stopped(guest, f"/opt/fixtures/file_call {arguments}")


def release(stall, pids):
    stall.tids += pids
    names = " ".join(map(str, pids))
    stall.guest.run(f"kill -CONT {names}", rescue=True)
    stall.guest.wait_until(f"for p in {names}; do grep -q disk.sleep /proc/$p/status || exit 1; done", rescue=True)


def look(guest, engine):
    return json.loads(guest.output(f"kstacks now --json --engine {engine}"))["tasks"]


def assert_resources(guest, expected):
    """`expected` has (path, mount, source) for each pid. Under emulation one look may not read them all."""
    for engine in ENGINES:
        for _ in range(3):
            tasks = {task["tid"]: task for task in look(guest, engine)}
            found = {pid: tuple((tasks[pid].get("resource") or {}).get(key) for key in ("path", "mount", "source"))
                     for pid in expected}
            if found == expected:
                break
        assert found == expected, [tasks[pid] for pid in expected if found[pid] != expected[pid]]


@stalls.stall
def two_servers(s):
    """With a second mount, none is the answer for being the only one."""
    stalls._mount_nfs(s, 3, "nas2", "/mnt/other")
    stalls._mount_nfs(s, 3, "nas1", "/mnt/my nfs")


def test_ways_to_reach_an_nfs_server(guest):
    guest.dirty = True
    with two_servers(guest) as nfs:
        mount = nfs.mount
        guest.run(f"""cd '{mount}'; mkdir a b c d e f; cp /run/rescue/busybox true
                      for name in mapped sent; do head -c 8192 /dev/zero >$name; done
                      ln -s '{mount}' /srv/absolute; ln -s ../srv/absolute/c /var/relative
                      mkdir -p /mnt/bound /srv/jail/data /srv/private; cp /run/rescue/busybox /srv/jail/sh
                      mount --bind d /mnt/bound; mount --bind e /srv/jail/data; sync""")
        private = f"unshare -m sh -c 'mount --bind \"{mount}/f\" /srv/private; exec \"$@\"' sh"
        paths = {
            later(guest, "exec mkdir ../a/new", f"env -C '{mount}/b'"): (f"{mount}/a/new", mount),
            file_call(guest, f"mkdirat '{mount}/b' new"): (f"{mount}/b/new", mount),
            later(guest, "exec mkdir /var/relative/new"): (f"{mount}/c/new", mount),
            later(guest, "exec mkdir /mnt/bound/new"): ("/mnt/bound/new", "/mnt/bound"),
            faults.start_stopped(guest, "chroot /srv/jail /sh -c 'kill -STOP $$; : >/data/new'"):
                ("/srv/jail/data/new", "/srv/jail/data"),
            later(guest, "exec mkdir /srv/private/new", private): ("/srv/private/new", "/srv/private"),
            later(guest, f'exec "{mount}/true"'): (f"{mount}/true", mount),
            file_call(guest, f"fault '{mount}/mapped'"): (f"{mount}/mapped", mount),
            file_call(guest, f"sendfile '{mount}/sent' /bin/bash"): (f"{mount}/sent", mount),
        }
        stalls._lose_server(nfs, "nas1")
        release(nfs, list(paths))
        assert_resources(guest, {pid: (*place, nfs.source) for pid, place in paths.items()})
        nfs.abandon()


@pytest.mark.full
def test_ways_to_reach_a_frozen_filesystem(guest):
    with stalls.filesystem(guest, mount="/mnt/my data") as data:
        mount = data.mount
        data.do(f"""cd '{mount}'; mkdir up work; for name in mapped aio; do head -c 8192 /dev/zero >$name; done; sync
                    ln -s '{mount}' /srv/link; mkdir -p /mnt/merged
                    mount -t overlay -o 'lowerdir=/etc,upperdir={mount}/up,workdir={mount}/work' overlay /mnt/merged""",
                "umount /mnt/merged; rm /srv/link")
        paths = {
            later(guest, "exec mkdir /srv/link/new"): f"{mount}/new",
            later(guest, "exec mkdir /mnt/merged/new"): "/mnt/merged/new",
            file_call(guest, f"dirty '{mount}/mapped'"): f"{mount}/mapped",
            file_call(guest, f"aio '{mount}/aio'"): f"{mount}/aio",
            file_call(guest, f"sendfile '{mount}/aio' /bin/bash"): f"{mount}/aio",
        }
        with stalls.freeze(guest, mount) as frozen:
            release(frozen, list(paths))
            assert_resources(guest, {pid: (path, mount, data.source) for pid, path in paths.items()})


@pytest.mark.full
@pytest.mark.parametrize("fstype", ["ext4", "xfs"])
def test_kernel_threads_and_others_on_a_suspended_disk(guest, fstype):
    with stalls.filesystem(guest, fstype=fstype) as data:
        guest.run(f"cd {data.mount}; for name in mapped synced; do head -c 8192 /dev/zero >$name; done; sync")
        paths = {
            file_call(guest, f"fault {data.mount}/mapped"): f"{data.mount}/mapped",
            file_call(guest, f"msync {data.mount}/synced"): f"{data.mount}/synced",
            later(guest, f"exec dd if={data.source} of=/dev/null count=1 iflag=direct"):
                guest.output(f"realpath {data.source}"),
            later(guest, "exec sync"): None,
        }
        guest.run(f"touch {data.mount}/new")
        with stalls.suspend(guest) as suspended:
            release(suspended, list(paths))
            expected = {pid: (path, data.mount, data.source) for pid, path in paths.items()}
            if fstype == "ext4":
                journal = int(guest.output("pgrep jbd2/dm-"))
                guest.wait_until(f"grep -q disk.sleep /proc/{journal}/status", rescue=True)
                expected[journal] = (None, data.mount, data.source)
            assert_resources(guest, expected)


@pytest.mark.full
@pytest.mark.any_kernel
def test_the_only_nfs_mount_is_the_resource_of_an_exit(guest):
    @stalls.stall
    def exiting(s):
        stalls._mount_nfs(s, 3, "nas1", "/mnt/backup")
        guest.run(f"touch {s.path}")
        pid = file_call(guest, f"exit {s.path}")
        stalls._lose_server(s, "nas1")
        release(s, [pid])

    with exiting(guest) as stall:
        assert_resources(guest, {stall.tids[0]: (None, stall.mount, stall.source)})


@pytest.mark.full
@pytest.mark.any_kernel
def test_a_command_line_in_swap_stays_there(guest):
    guest.dirty = True
    guest.run("mkswap -q /dev/vdb; swapon /dev/vdb")
    pid = guest.spawn(f"/opt/fixtures/odd_cmdline swapped {'x' * 9000} {'y' * 9000}")
    guest.wait_until(f"grep -q disk.sleep /proc/{pid}/status", rescue=True)
    swapped = guest.output(f"grep VmSwap /proc/{pid}/status")
    assert int(swapped.split()[1]) > 0
    for engine in ENGINES:
        [task] = [task for task in look(guest, engine) if task["tid"] == pid]
        assert "swap" in task["missing"]["cmdline"]
    assert guest.output(f"grep VmSwap /proc/{pid}/status") == swapped


@pytest.mark.full
@pytest.mark.any_kernel
@pytest.mark.parametrize("make, wanted", [
    pytest.param(stalls.nfs, {"nfs": "requests sent", "kernel": "nfs: server nas1 not responding"}, id="nfs"),
    pytest.param(stalls.dead_disk, {"device": "writes in flight"}, id="disk"),
    pytest.param(stalls.fuse, {"fuse": "hung_fuse["}, id="fuse"),
])
def test_evidence(guest, service, make, wanted):
    wanted = {"load": ".", "pressure": "io ", "memory": "dirty", "version": f"Linux {guest.kernel}", **wanted}

    def complete():
        readings = [reading for incident in service.report()["incidents"] for reading in incident["evidence"]]
        assert all(len(json.dumps(reading)) < 1500 for reading in readings)
        facts = [fact for reading in readings for fact in reading["facts"]]
        # The kernel says nfsacl if the call that times out first is for an ACL.
        return all(any(fact["name"] == name and text in fact["text"].replace("nfsacl:", "nfs:") for fact in facts)
                   for name, text in wanted.items())

    service.start(settings={"incident.after": "2s"})
    with make(guest):
        wait_for(complete, f"the facts {wanted}", interval=1)
