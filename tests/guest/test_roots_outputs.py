"""Every output gives the same root, a relapse pages once, and the search for a root keeps the three promises."""
import json
import re

import pytest

from harness.guest import wait_for
from harness.layers import Layers, await_root, stuck_incidents
from harness.service import Service, is_stuck

HOOK = {"incident.command": "/bin/sh /run/hook", "metrics.file": "/run/kstacks/metrics.prom"}
FULL_POOL = """modprobe dm-thin-pool no_space_timeout=0
               map vg-pool "$(pool $(loop meta) $(loop data) 65536)"; filesystem $(thin vg-secret 0) /srv/private"""
FILL = "unit restore dd if=/dev/zero of=/srv/private/big bs=1M count=100 oflag=direct"


@pytest.fixture
def layers(guest):
    guest.write("/run/hook", "cat >>/var/log/kstacks/hook.out")
    return Layers(guest)


def hook_events(guest):
    return [json.loads(line) for line in guest.read("/var/log/kstacks/hook.out").splitlines(keepends=True)
            if line.endswith("\n")]


def test_all_outputs_agree_and_a_relapse_pages_once(guest, layers):
    layers.run("filesystem $(linear vg-secret $(loop a)) /srv/private; database /srv/private")
    recorder = Service(guest)
    recorder.start("bpf", HOOK)
    for relapses in range(2):
        layers.run("unit snap --wait dmsetup suspend vg-secret")
        incident = await_root(recorder, "suspended", lambda i: i.get("relapses", 0) == relapses and i["actor"])
        assert_outputs_agree(guest, layers, recorder)
        layers.run("dmsetup resume vg-secret")
        recorder.await_incident(lambda i: i["id"] == incident["id"] and i["end"], "the recovery")

    assert len(stuck_incidents(recorder)) == 1
    assert [entry["KSTACKS_EVENT"] for entry in recorder.journal("--priority 4")].count("opened") == 1
    recorder.stop()
    assert [event["event"] for event in hook_events(guest)] == ["opened", "closed"]

    for form in ("text", "json", "html"):
        redacted = guest.output(f"kstacks report --redact --format {form}")
        assert "dmsetup" in redacted and not re.search("secret|private", redacted), form


def assert_outputs_agree(guest, layers, recorder):
    def names(incident):
        return incident["root"]["name"], incident["root"]["state"], (incident["actor"] or {}).get("unit")
    expected = "vg-secret", "suspended", "snap.service"
    wait_for(lambda: [names(incident) for incident in layers.now()["incidents"]][:1] == [expected], "now")
    assert names(wait_for(lambda: hook_events(guest), "the hook")[0]) == expected
    entry = wait_for(lambda: recorder.journal("KSTACKS_ROOT=vg-secret KSTACKS_ROOT_STATE=suspended"), "the journal")[0]
    assert re.fullmatch(r"dmsetup\[\d+] snap.service", entry["KSTACKS_ACTOR"])
    assert "Device vg-secret is suspended" in layers.check().stdout
    assert "dmsetup resume vg-secret" in guest.output("kstacks report --format html")
    series = 'kstacks_open_roots{kind="device",state="suspended",severity="warning"} 1\n'
    wait_for(lambda: series in guest.read(HOOK["metrics.file"]), "the metrics")


@pytest.mark.full
def test_a_status_query_that_hangs_costs_only_that_reading(guest, layers):
    layers.run(FULL_POOL)
    guest.write("/etc/systemd/system/kstacks.service.d/hang.conf",
                "[Service]\nBindPaths=\nBindPaths=/dev/kmsg /run/fifo:/dev/mapper/control\n")
    layers.run("mkfifo /run/fifo; systemctl daemon-reload")
    recorder = Service(guest)
    recorder.start()
    layers.run(FILL)
    incident = recorder.await_incident(is_stuck)
    assert incident["root"]["name"] == "vg-pool" and incident["root"]["state"] in ("unknown", "not-completing")
    assert re.search("out-of-data-space.*map not read", " ".join(guest.output("kstacks report").split()))
    facts = [fact for evidence in incident["evidence"] for fact in evidence["facts"]]
    assert {fact["name"] for fact in facts if "missing" in fact} == {"map"}
    assert {"device", "load"} <= {fact["name"] for fact in facts}
    recorder.await_samples(10)


@pytest.mark.full
def test_no_reading_opens_flushes_or_pins_what_is_stalled(guest, layers):
    layers.run(f"{FULL_POOL}; {FILL}; await sh -c 'dmsetup status --noflush vg-pool | grep -q out_of_data'")
    held = "dmsetup info -c -o name,open,events"
    before = layers.run(held)

    def look():
        found = layers.run("strace -f -o /run/calls -e trace=%file,ioctl,fsync,syncfs kstacks now")
        return "Thin pool vg-pool is out of data space" in found
    wait_for(look, "the root")
    calls = guest.read("/run/calls").splitlines()
    queries = [call for call in calls if "DM_TABLE_STATUS" in call]
    assert queries and all("DM_NOFLUSH_FLAG" in call for call in queries)
    touches = re.compile(r'\((\w+, )?"/?(srv/private|dev/(dm-|loop|mapper/vg))|sync\w*\(')
    assert list(filter(touches.search, calls)) == []
    assert layers.run(held) == before


@pytest.mark.full
def test_a_reader_of_the_pool_did_not_fill_it(guest, layers):
    layers.run(f"""{FULL_POOL}; filesystem /dev/vdb /srv/other; database /srv/private
                   unit indexer sh -c 'exec 3</srv/private/postgresql
                                       dd if=/dev/zero of=/srv/other/index bs=1M count=20
                                       touch /run/indexed; sleep 1d'
                   await test -e /run/indexed""")
    recorders = layers.start()
    layers.run("unit restore --wait dd if=/dev/zero of=/srv/private/big bs=1M count=60; unit admin sync")
    for recorder in recorders:
        assert await_root(recorder, "out-of-data-space")["actor"] is None


@pytest.mark.full
def test_pod_names(guest, layers):
    uid, container = "6f1c2a9e-77aa-4b1e-9c55-0d3e8a41b7c2", "3f9a1c0d" * 8
    volume = f"/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~nfs/pvc-42"
    layers.run(f"""nfs {volume}; mkdir -p /var/log/pods/shop_orders-0_{uid}/mysql /var/log/containers /data
                   ln -s /dev/null /var/log/containers/orders-0_shop_mysql-{container}.log
                   cgroup=/sys/fs/cgroup/kubepods/burstable/pod{uid}/{container}; mkdir -p $cgroup
                   unshare -m sh -c "echo 0 >$cgroup/cgroup.procs; mount --bind {volume} /data
                                     exec /run/rescue/load commit /data/wal" >/dev/null 2>&1 &
                   await test -e {volume}/wal.ready""")
    recorders = layers.start()
    layers.run("lose_nas")
    for recorder in recorders:
        [task] = await_root(recorder, "unreachable")["tasks"]
        assert task["pod"] == {"namespace": "shop", "name": "orders-0", "uid": uid, "container": "mysql"}
        assert {"mount": "/data", "host_mount": volume, "volume": "pvc-42"}.items() <= task["resource"].items()
        for option in ("--mount /data", f"--mount {volume}", "--pod orders-0", "--pod 'shop/*'"):
            assert len(recorder.report(option)["incidents"]) == 1, option
        assert recorder.report("--pod other")["incidents"] == []
        assert not re.search("shop|orders|mysql|pvc|6f1c2a9e|nas1", json.dumps(recorder.report("--redact")))
        assert wait_for(lambda: recorder.journal("KSTACKS_POD=shop/orders-0"), "the journal")
