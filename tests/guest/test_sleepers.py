"""Waits that no task's state shows: sleepers behind a lost server, asynchronous I/O, and a quota on CPU time."""
import json

import pytest

from harness import stalls
from harness.guest import wait_for
from harness.layers import Layers, await_root, stuck_incidents, units_of

ASYNC_MODES = ("aio", "aio-poll", "aio-epoll", "uring")
ASYNC_UNITS = {f"{mode}.service" for mode in ASYNC_MODES}
SPIN = "sh -c 'while :; do :; done'"


@pytest.fixture
def layers(guest, build):
    guest.put({f"/usr/local/bin/{name}": build / "fixtures" / name for name in ("async_io", "mutexes")})
    return Layers(guest)


def why(layers, unit, engine="auto"):
    return json.loads(layers.run(f"kstacks why --json --engine {engine} $(main_pid {unit})"))


def start_readers(layers, device, file):
    layers.run(f"""filesystem {device} /srv/db noatime; dd if=/dev/zero of=/srv/db/table bs=1M count=1 conv=fsync
                   for mode in {' '.join(ASYNC_MODES)} idle-aio idle-ring; do
                       unit $mode -p StandardOutput=file:/run/$mode.out async_io $mode {file}
                       await test -s /run/$mode.out
                   done""")


def test_asynchronous_requests_that_stay_in_flight_lead_to_their_device(guest, layers):
    start_readers(layers, "/dev/vdb", "/srv/db/table")
    recorders = layers.start()
    for recorder in recorders:
        recorder.await_samples(6)
        assert stuck_incidents(recorder) == []

    stalls.throttle(guest, "scratch", 1)
    for recorder in recorders:
        incident = await_root(recorder, "no-completions", lambda incident: units_of(incident) >= ASYNC_UNITS)
        assert (incident["kind"], incident["cause"], incident["root"]["name"]) == ("stuck", "async-io", "vdb")
        assert "idle-ring.service" not in units_of(incident)
        # Only BPF can count the requests of an AIO context.
        assert recorder.engine == "proc" or "idle-aio.service" not in units_of(incident)
        answer = wait_for(lambda: (a := why(layers, "aio-poll", recorder.engine))["root"]["name"] == "vdb" and a, "why")
        assert answer["tasks"][0]["cause"] == "async-io"
    assert layers.check().returncode == 2

    stalls.throttle(guest, "scratch", 0)
    for recorder in recorders:
        wait_for(lambda: all(incident["end"] for incident in stuck_incidents(recorder)), "the recovery")
        assert len(stuck_incidents(recorder)) == 1


@pytest.mark.full
def test_asynchronous_requests_to_a_suspended_bare_device(layers):
    start_readers(layers, "$(linear vg-db /dev/vdb)", "/dev/mapper/vg-db")
    recorders = layers.start()
    layers.run("agent 'dmsetup suspend --nolockfs vg-db'")
    for recorder in recorders:
        incident = await_root(recorder, "suspended", lambda incident: units_of(incident) >= ASYNC_UNITS)
        assert (incident["root"]["name"], incident["actor"]["unit"]) == ("vg-db", "agent.service")


@pytest.mark.full
def test_asynchronous_requests_to_a_slow_disk_are_no_incident(layers):
    start_readers(layers, '$(modprobe dm-delay; map vg-db "0 $SECTORS delay /dev/vdb 0 300 /dev/vdb 0 0")',
                  "/srv/db/table")
    for recorder in layers.start():
        recorder.await_samples(20)
        assert stuck_incidents(recorder) == []


@pytest.mark.full
def test_now_calls_the_iowait_of_an_idle_ring_harmless(layers):
    layers.run("unit ring -p StandardOutput=file:/run/out async_io idle-ring /dev/null; await test -s /run/out")
    layers.guest.wait_until("grep -q 'procs_blocked 1' /proc/stat")
    wait_for(lambda: "It is harmless" in " ".join(layers.now()["notes"]), "the note")


def test_sleepers_behind_a_lost_server_are_victims_of_its_incident(layers):
    layers.run("nfs /mnt/nas")
    recorders = layers.start()
    layers.run("""lose_nas
                  unit holder flock /run/job.lock cat /mnt/nas/a; await grep -q FLOCK /proc/locks
                  unit cronjobs sh -c 'for i in 1 2 3; do flock /run/job.lock true & done; wait'
                  unit logpipe sh -c 'yes | dd of=/mnt/nas/log'""")
    for recorder in recorders:
        incident = await_root(recorder, "unreachable", lambda incident: incident["blocked_tasks"] >= 6)
        victims = sorted((task["comm"], task["cause"]) for task in incident["tasks"] if "since" in task)
        assert victims == [("cat", "nfs"), ("dd", "nfs")] + [("flock", "file-lock")] * 3 + [("yes", "pipe")]
        assert [found["id"] for found in recorder.report("--unit cronjobs")["incidents"]] == [incident["id"]]
        path = why(layers, "cronjobs", recorder.engine)["path"]
        assert [node["name"].split("[")[0] for node in path] == ["sh", "flock", "flock", "cat", "/mnt/nas", "nas1"]


@pytest.mark.one_thread
def test_a_quota_is_a_notice_and_the_root_of_those_who_wait_for_its_locks(layers):
    recorders = layers.start()
    layers.run(f"unit api -p CPUQuota=5% flock /run/api.lock {SPIN}; await grep -q FLOCK /proc/locks")
    for recorder in recorders:
        incident = await_root(recorder, "cpu-limit")
        root = incident["root"]
        assert (incident["kind"], incident["cause"], root["name"]) == ("slow", "cpu-wait", "/system.slice/api.service")
        assert root["readings"]["quota_percent"] == 5 and root["readings"]["lost_us"] > 500_000
    assert layers.check().returncode == 0

    layers.run("unit web flock /run/api.lock true")
    for recorder in recorders:
        await_root(recorder, "cpu-limit", lambda incident: "web.service" in units_of(incident))
        wait_for(lambda: why(layers, "web", recorder.engine)["root"]["state"] == "throttled", "why to find the quota")


@pytest.mark.full
@pytest.mark.one_thread
def test_a_quota_on_short_lived_processes_is_a_notice(layers):
    recorders = layers.start()
    layers.run("unit cron -p CPUQuota=5% sh -c 'while :; do dd if=/dev/zero of=/dev/null count=2000 status=none; done'")
    for recorder in recorders:
        assert await_root(recorder, "cpu-limit")["root"]["name"] == "/system.slice/cron.service"


@pytest.mark.full
def test_an_overload_is_a_notice_that_names_the_unit(layers):
    recorders = layers.start()
    layers.run("unit batch sh -c 'for i in $(seq 40); do (while :; do :; done) & done; wait'")
    for recorder in recorders:
        incident = await_root(recorder, "overloaded", lambda incident: incident["actor"])
        assert (incident["kind"], incident["actor"]["unit"]) == ("slow", "batch.service")


@pytest.mark.full
@pytest.mark.one_thread
def test_a_quota_that_is_not_reached_raises_nothing(layers):
    recorders = layers.start()
    layers.run(f"unit api -p CPUQuota=150% {SPIN}")
    for recorder in recorders:
        recorder.await_samples(20)
        assert [incident["summary"] for incident in recorder.report()["incidents"]] == []
