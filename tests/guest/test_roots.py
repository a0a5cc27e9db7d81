"""A fault in any layer gives one incident, with the right root and actor, on both engines. Its cure ends it."""
import re
from dataclasses import dataclass

import pytest

from harness import stalls
from harness.guest import wait_for
from harness.layers import Layers, await_root, stuck_incidents, units_of
from harness.service import is_stuck


@dataclass
class Case:
    build: str
    fault: object  # A script, or a function of the guest.
    condition: str
    path: str  # The names below the tasks, as a regular expression. The last is the root's.
    cure: object  # The same kinds as `fault`, or a pattern that finds the command in the printed advice.
    actor: str = None  # "UNIT ACTION"
    inferred: bool = True  # Whether the actor is known without BPF too.
    victims: str = "postgresql"
    local: bool = True  # Whether it has a filesystem that can be ext4 or XFS.


def throttle(bytes_per_second):
    return lambda guest: stalls.throttle(guest, "scratch", bytes_per_second)


def on(device):
    return f"filesystem {device} /srv/pg; database /srv/pg"


RESUME = re.compile(r"dmsetup resume [\w-]+")
THAW = re.compile(r"fsfreeze -u [\w/]+")
CONTINUE = re.compile(r"kill -CONT \d+")
REINSTATE = re.compile(r"dmsetup message mpatha 0 reinstate_path [\w/]+")
LIFT = re.compile(r"echo '[^']+' >\S+[a-z]")
POOL = """modprobe dm-thin-pool no_space_timeout=0
          echo $(linear vg-meta $(loop meta)) $(loop data 640) >/run/parts
          map vg-pool "$(pool $(</run/parts) $((${POOL_MIB:-640} * 2048)))"
       """
FUSE = """mkdir /mnt/fuse; touch /export/data; nfs /mnt/nas
          unit bindfs -E HUNG_ON=/mnt/nas/data -E HUNG_WHILE=/run/hung /run/rescue/hung_fuse -f -s /mnt/fuse
          await test -e /mnt/fuse/file; unit web /run/rescue/load read /mnt/fuse/file"""
OVERLAY = """mkdir -p {lower} {upper}/u {upper}/w /srv/app; echo text >{lower}/conf
             mount -t overlay overlay -o lowerdir={lower},upperdir={upper}/u,workdir={upper}/w /srv/app
          """
THROTTLED_WRITER = """systemctl set-property --runtime etl.slice 'IOWriteBandwidthMax=/dev/vdb 64K'
                      unit etl --slice etl dd if=/dev/zero of=/srv/pg/etl bs=1M count=20 conv=fsync"""
FREEZE = "agent 'fsfreeze -f {}'"

CASES = {
    "frozen": Case(on("/dev/vdb"), FREEZE.format("/srv/pg"), "frozen", "/srv/pg", THAW, "agent.service froze"),
    "frozen-by-one-who-has-gone": Case(on("/dev/vdb"), "unit agent --wait fsfreeze -f /srv/pg", "frozen", "/srv/pg",
                                       THAW, "agent.service froze", inferred=False),
    "suspended": Case(on("$(linear vg-pg $(loop pg))"), "agent 'dmsetup suspend vg-pg'", "suspended", "/srv/pg vg-pg",
                      RESUME, "agent.service suspended"),
    "lvm-on-crypt-on-suspended": Case(on("$(linear vg-pg $(crypt luks $(linear lun /dev/vdb)))"),
                                      "agent 'dmsetup suspend lun'", "suspended", "/srv/pg vg-pg luks lun", RESUME,
                                      "agent.service suspended"),
    "lvm-on-partition-of-dead-disk": Case(on("$(linear vg-pg $(partition /dev/vdb))"), throttle(1), "no-completions",
                                          "/srv/pg vg-pg vdb1 vdb", throttle(0)),
    "full-pool": Case(f"""[[ $FS == xfs ]] && POOL_MIB=200 || POOL_MIB=64; {POOL}
                          filesystem $(thin vg-scratch 1) /srv/scratch; {on('$(thin vg-pg 0)')}""",
                      "unit restore dd if=/dev/zero of=/srv/scratch/big bs=1M count=150 oflag=direct",
                      "out-of-data-space", "/srv/(pg|scratch) vg-(pg|scratch) vg-pool",
                      'dmsetup load vg-pool --table "$(pool $(</run/parts) $((640 * 2048)))"; dmsetup resume vg-pool',
                      "restore.service filled", victims="postgresql restore"),
    "pool-on-suspended-metadata": Case(POOL + on("$(thin vg-pg 0)"), "agent 'dmsetup suspend vg-meta'", "suspended",
                                       "/srv/pg vg-pg vg-pool vg-meta", RESUME, "agent.service suspended"),
    "lvm-on-multipath": Case(on("$(linear vg-pg $(multipath mpatha /dev/vdb))"),
                             "dmsetup message mpatha 0 fail_path /dev/vdb", "no-path", "/srv/pg vg-pg mpatha",
                             REINSTATE),
    "unmount-with-no-path": Case("filesystem $(linear vg-pg $(multipath mpatha /dev/vdb)) /srv/pg",
                                 """dd if=/dev/zero of=/srv/pg/file bs=1M count=5 status=none
                                    dmsetup message mpatha 0 fail_path /dev/vdb; unit eject umount /srv/pg""",
                                 "no-path", "(vg-pg )?mpatha", REINSTATE, victims="eject"),
    "lost-scsi-commands": Case("modprobe sd_mod; modprobe scsi_debug dev_size_mb=330; await test -e /dev/sda\n"
                               + on("$(linear vg-pg /dev/sda)"),
                               "cd /sys/bus/pseudo/drivers/scsi_debug; echo 4 >opts; echo 1 >every_nth",
                               "no-completions", "/srv/pg vg-pg sda", "echo 0 >/sys/bus/pseudo/drivers/scsi_debug/opts",
                               local=False),
    "hung-leg": Case(on("$(mirror $(loop leg) /dev/vdb)"), throttle(1), "hung-leg", "/srv/pg md0 vdb", throttle(0)),
    "nvme-cut-off": Case(on("$(linear vg-pg $(nvme $(loop target)))"), "rm $NVME_LINK", "offline",
                         "/srv/pg vg-pg nvme0n1", "ln -s /sys/kernel/config/nvmet/subsystems/disk $NVME_LINK"),
    "loop-on-frozen": Case("filesystem /dev/vdb /srv/images; " + on("$(loop vm $MIB /srv/images)"),
                           FREEZE.format("/srv/images"), "frozen", r"(/srv/pg loop\d )?/srv/images", THAW,
                           "agent.service froze"),
    "loop-on-nfs": Case("nfs /mnt/nas; " + on("$(loop vm $MIB /mnt/nas)"), "lose_nas", "unreachable",
                        r"(/srv/pg loop\d )?/mnt/nas nas1", "find_nas"),
    "flush-on-suspended": Case("filesystem $(linear vg-images /dev/vdb) /srv/images; loop vm 8 /srv/images",
                               """dd if=/dev/zero of=/dev/loop0 count=1 bs=4k oflag=direct
                                  agent 'dmsetup suspend --nolockfs vg-images'; unit flush sync /dev/loop0""",
                               "suspended", "(loop0 )?/srv/images vg-images", RESUME, "agent.service suspended",
                               victims="flush", local=False),
    "stopped-nbd-server": Case(on("$(nbd /run/nbd.socket /run)"), "agent \"kill -STOP $(main_pid nbd-server)\"",
                               "stopped", r"/srv/pg nbd0 nbd-server\[\d+]", CONTINUE, "agent.service stopped",
                               inferred=False),
    "nbd-server-on-frozen": Case("filesystem /dev/vdb /srv/images; " + on("$(nbd 127.0.0.1 /srv/images)"),
                                 FREEZE.format("/srv/images"), "frozen",
                                 r"(/srv/pg nbd0 nbd-server\[\d+] )?/srv/images", THAW, "agent.service froze"),
    "remote-nbd-server": Case("far_host; " + on("$(nbd 10.9.0.2 /run -p NetworkNamespacePath=/run/netns/far)"),
                              "ip -n far link set far down", "no-reply", "/srv/pg nbd0 10.9.0.2",
                              "ip -n far link set far up"),
    "stopped-fuse-server": Case(FUSE, "agent \"kill -STOP $(main_pid bindfs)\"", "stopped",
                                r"/mnt/fuse hung_fuse\[\d+]", CONTINUE, "agent.service stopped", inferred=False,
                                victims="web", local=False),
    "silent-fuse-server": Case(FUSE, "touch /run/hung", "silent-process", r"/mnt/fuse hung_fuse\[\d+]", "rm /run/hung",
                               victims="web", local=False),
    "fuse-on-nfs": Case(FUSE, "lose_nas", "unreachable", r"(/mnt/fuse hung_fuse\[\d+] )?/mnt/nas nas1", "find_nas",
                        victims="web bindfs", local=False),
    "overlay-on-suspended": Case("filesystem $(linear vg-docker $(loop docker)) /srv/docker\n"
                                 + OVERLAY.format(lower="/run/lower", upper="/srv/docker") + "database /srv/app",
                                 "agent 'dmsetup suspend --nolockfs vg-docker'", "suspended", "/srv/docker vg-docker",
                                 RESUME, "agent.service suspended"),
    "overlay-on-nfs": Case("nfs /mnt/nas\n" + OVERLAY.format(lower="/mnt/nas/image", upper="/run/o"),
                           "lose_nas; unit web cat /srv/app/conf", "unreachable", "/mnt/nas nas1", "find_nas",
                           victims="web", local=False),
    "swap-on-suspended": Case("""mkswap -q $(linear vg-swap /dev/vdb); swapon /dev/mapper/vg-swap
                                 unit cache -p MemoryMax=24M /run/rescue/load touch 64
                                 await awk 'NR == 2 && $4 > 30000 { ok = 1 } END { exit !ok }' /proc/swaps""",
                              "agent 'dmsetup suspend vg-swap'", "suspended", "vg-swap", RESUME,
                              "agent.service suspended", victims="cache", local=False),
    "silent-nfs-server": Case("""exportfs -o rw,insecure,no_root_squash,no_subtree_check,fsid=1 127.0.0.0/8:/export
                                 unit relay busybox nc -ll -p 20490 -e busybox nc 127.0.0.1 2049
                                 await nfs /mnt/nas vers=4.2,port=20490; database /mnt/nas""",
                              "systemctl kill -s STOP relay", "silent", "/mnt/nas nas1", "systemctl kill -s CONT relay",
                              local=False),
    # A client of version 4.0 cannot end the grace period early.
    "nfs-server-in-grace": Case("nfs /mnt/nas vers=4.0; database /mnt/nas",
                                "systemctl restart nfs-server; unit web sh -c 'echo >/mnt/nas/new'",
                                "retry-later", "/mnt/nas nas1", "echo Y >/proc/fs/nfsd/v4_end_grace", victims="web",
                                local=False),
    "io-limit-holds-the-journal": Case("filesystem /dev/vdb /srv/pg dioread_lock; database /srv/pg",
                                       THROTTLED_WRITER, "io-limit", "/srv/pg vdb /etl.slice", LIFT, local=False),
}
# These run on ext4 every time, and all others under --full.
USUAL = ("frozen-by-one-who-has-gone", "full-pool", "stopped-nbd-server")


def variants():
    for name, case in CASES.items():
        for fstype in ("ext4", "xfs")[:1 + case.local]:
            marks = [] if name in USUAL and fstype == "ext4" else [pytest.mark.full]
            yield pytest.param(case, fstype, id=f"{name}-{fstype}" if case.local else name, marks=marks)


def act(layers, action, advice=""):
    if isinstance(action, re.Pattern):
        layers.run(action.search(advice)[0])
    elif callable(action):
        action(layers.guest)
    else:
        layers.run(action)


def await_verdict(recorder, case):
    wants_actor = case.actor and (case.inferred or recorder.engine == "bpf")

    def is_whole(incident):
        return (is_stuck(incident) and {f"{name}.service" for name in case.victims.split()} <= units_of(incident)
                and (incident["actor"] or not wants_actor))
    incident = await_root(recorder, case.condition, is_whole)
    names = " ".join(node["name"] for node in incident["path"] if node["kind"] != "task")
    assert re.fullmatch(case.path, names), recorder.engine
    assert incident["path"][0]["kind"] == "task" and incident["path"][-1] == incident["root"]

    actor = incident["actor"]
    named = actor and f"{actor['unit']} {actor['action']}"
    # The shell that started a caller who has gone may still be there, and is then a fair guess.
    is_its_shell = case.actor and not wants_actor and named == "test-agent.service froze"
    assert is_its_shell or named == (case.actor if wants_actor else None), recorder.engine
    if actor:
        is_traced = recorder.engine == "bpf" and actor["action"] != "filled"
        assert actor["cmdline"] and bool(actor["time"]) == is_traced
        assert actor["certainty"] == ("measured" if is_traced else "likely")
    return incident


@pytest.mark.parametrize("case, fstype", variants())
def test_root(guest, case, fstype):
    layers = Layers(guest, fstype)
    layers.run(case.build)
    recorders = layers.start()
    act(layers, case.fault)
    incidents = [await_verdict(recorder, case) for recorder in recorders]

    root = incidents[0]["root"]
    wait_for(lambda: [(i["root"]["name"], i["root"]["state"]) for i in layers.now()["incidents"] if is_stuck(i)]
             == [(root["name"], root["state"])], "now to give the same root")
    check = layers.check()
    assert check.returncode == 2 and root["name"] in check.stdout

    act(layers, case.cure, incidents[0]["next"])
    for recorder, incident in zip(recorders, incidents):
        ended = recorder.await_incident(lambda other: other["id"] == incident["id"] and other["end"], "the recovery")
        assert ended["root"]["name"] == root["name"], recorder.engine
        assert [other["summary"] for other in stuck_incidents(recorder)] == [ended["summary"]], recorder.engine
