"""The recorder and `now` on sleepers and starved tasks, and on healthy loads that look like them."""
import os
import pathlib
import shutil
import signal
import subprocess
import tempfile

import pytest

from sleepers import BLOCK, stop, wait_until_asleep
from support import FIXTURES, kstacks, kstacks_json, threads_in, wait_for

SLEEP_CAUSES = {"file-lock", "futex", "pipe", "socket", "async-io"}
DISK_CAUSES = {"page-io", "writeback", "fs-journal", "block-io"}
# Several times `after`.
QUIET_SAMPLES = 40
PIPE_CYCLE = """a, b = os.pipe(), os.pipe()
if os.fork() == 0: os.close(a[1]); os.close(b[0]); ready(); os.read(a[0], 1); exit()
os.close(a[0]); os.close(b[1]); {}; os.read(b[0], 1)"""


def waiting_tasks(incidents):
    return {task["tid"]: task for incident in incidents for task in incident["tasks"] if "since" in task}


def incident_with(run, tids):
    def find():
        return next((i for i in run.report()["incidents"] if set(tids) <= set(waiting_tasks([i]))), None)
    return wait_for(find, "an incident with all those tasks")


def off_the_disk(incidents):
    """The disk of a busy machine may really hold up a test's processes."""
    return [incident for incident in incidents if incident["cause"] not in DISK_CAUSES]


def incidents_now(engine):
    return off_the_disk(kstacks_json("now", "--engine", engine)["incidents"])


def assert_quiet(run, engine):
    """A busy machine may starve any task, which is a notice."""
    run.samples(QUIET_SAMPLES)
    for incidents in off_the_disk(run.report()["incidents"]), incidents_now(engine):
        assert [i["summary"] for i in incidents if i["kind"] == "stuck" or i["cause"] in SLEEP_CAUSES] == []
    waits = [task for record in run.records("begin") for task in record["tasks"]]
    behind_the_disk = {task["tid"] for task in waits if task["cause"] in DISK_CAUSES}
    sleepers = [task for task in waits if task["cause"] in SLEEP_CAUSES]
    for _ in sleepers:
        behind_the_disk |= {task["tid"] for task in sleepers if task["blocked_by"]["tid"] in behind_the_disk}
    assert [task for task in sleepers if task["tid"] not in behind_the_disk] == []


@pytest.mark.parametrize("kind", ["flock", "posix", "ofd"])
def test_waiters_for_a_stuck_holders_lock_are_its_victims(recorder, scenes, engine, kind):
    run = recorder(engine)
    holder = scenes.holder(kind, then=BLOCK)
    waiters = [scenes.waiter(kind).pid for _ in range(3)]
    incident = incident_with(run, [holder.pid, *waiters])
    tasks = waiting_tasks([incident])
    assert {(tasks[tid]["cause"], tasks[tid]["blocked_by"]["tid"]) for tid in waiters} == {("file-lock", holder.pid)}
    assert incident["cause"] == "process-wait" and len(run.report()["incidents"]) == 1
    assert len(kstacks_json("report", run.logs, "--pid", waiters[0])["incidents"]) == 1

    # They still wait, but for a healthy holder.
    holder.stdin.close()
    assert len(run.incidents(closed=True)) == 1


def test_waiters_for_a_stuck_threads_mutex_are_its_victims(recorder, scenes, engine):
    run = recorder(engine)
    _, owner, waiters = scenes.mutexes("normal", "blocked", 20)
    incident_with(run, [owner, *waiters])
    assert f"wait for a mutex held by {owner}" in kstacks("report", run.logs).stdout
    [incident] = wait_for(lambda: incidents_now(engine))
    assert incident["blocked_tasks"] == 21


@pytest.mark.parametrize("kind, writes", [("pipe", True), ("pipe", False), ("unix", False), ("tcp", True)])
def test_the_other_end_of_a_stuck_process_is_its_victim(recorder, scenes, engine, kind, writes):
    run = recorder(engine, config="[incident]\nafter = 2s\n" if not writes else "")
    sleeper, peer = scenes.stream(kind, writes, then=BLOCK)
    assert waiting_tasks([incident_with(run, [sleeper.pid, peer.pid])])[sleeper.pid]["blocked_by"]["tid"] == peer.pid


def test_a_standby_is_a_victim_only_from_when_the_holder_got_stuck(recorder, scenes, engine):
    run = recorder(engine)
    holder = scenes.python(f"f = keep('{scenes.lock_file}'); fcntl.flock(f, fcntl.LOCK_EX); ready(); input()\n"
                           f"os.execv('{FIXTURES}/blocked', ['holder'])")
    standby = scenes.waiter()
    assert_quiet(run, engine)
    holder.stdin.write(b"\n")
    holder.stdin.flush()
    tasks = waiting_tasks([incident_with(run, [holder.pid, standby.pid])])
    assert tasks[standby.pid]["waited_us"] < tasks[holder.pid]["waited_us"] + 1_000_000


def test_a_shell_and_a_server_that_wait_on_a_stuck_task_are_no_victims(recorder, scenes, spawn, engine):
    run = recorder(engine)
    shell = spawn("flock", scenes.lock_file, FIXTURES / "blocked")
    shell.stdout.readline()
    server, client = scenes.stream("tcp", False, then=BLOCK, sleeper_is_server=True)
    waiter = scenes.waiter()
    incident = incident_with(run, [waiter.pid])
    assert shell.pid in [task["tid"] for task in incident["tasks"]]
    incident_with(run, [client.pid])
    run.samples(QUIET_SAMPLES)
    assert not {shell.pid, server.pid} & set(waiting_tasks(run.report()["incidents"]))


def test_a_stopped_holder_of_a_wanted_lock_is_an_incident(recorder, scenes, engine):
    run = recorder(engine)
    holder, waiter = scenes.holder(), scenes.waiter()
    run.samples(10)
    stop(holder)
    incident = incident_with(run, [waiter.pid])
    assert (incident["kind"], incident["root"]["state"], incident["root"]["tid"]) == ("stuck", "stopped", holder.pid)
    assert f"kill -CONT {holder.pid}" in kstacks("report", run.logs).stdout
    if engine == "bpf":
        assert wait_for(lambda: run.report()["incidents"][0]["actor"])["pid"] == os.getpid()
    holder.send_signal(signal.SIGCONT)
    run.incidents(closed=True)


@pytest.mark.parametrize("kind", ["mutex", "flock", "pipes", "child"])
def test_a_cycle_of_sleepers_is_an_incident(recorder, scenes, engine, kind):
    run = recorder(engine)
    if kind == "mutex":
        _, owner, waiters = scenes.mutexes("normal", "deadlock")
        tids = [owner, *waiters]
    elif kind == "pipes":
        tids = [scenes.python(PIPE_CYCLE.format("pass")).pid]
    elif kind == "child":
        scenes.python("from subprocess import *; child = Popen('yes', stdout=PIPE); ready(); child.wait()")
        tids = []
    else:
        tids = [process.pid for process in scenes.lock_cycle(kind)]
    incident = incident_with(run, tids)
    assert incident["deadlock"] and incident["kind"] == "stuck" and incident["root"]["state"] == "deadlock"
    assert len(incident["tasks"]) == 2
    assert [i.get("deadlock") for i in incidents_now(engine)] == [True]


def test_a_starved_holder_is_a_notice_that_names_who_has_the_cpu(recorder, scenes, spawn, engine):
    run = recorder(engine)
    cpu = min(os.sched_getaffinity(0))
    holder = scenes.holder(then=f"os.sched_setaffinity(0, [{cpu}]); os.nice(19); ready()\nwhile True: pass")
    waiter = scenes.waiter()
    hog = spawn("taskset", "-c", cpu, "sh", "-c", "while :; do :; done")
    incident = incident_with(run, [holder.pid, waiter.pid])
    assert (incident["kind"], incident["cause"]) == ("slow", "cpu-wait")
    assert (incident["root"]["kind"], incident["root"]["state"]) == ("cpu", "overloaded")
    assert incident["root"]["readings"]["lost_us"] > 0
    assert "the CPUs were used by" in kstacks("report", run.logs).stdout
    hog.kill()
    holder.kill()
    run.incidents(closed=True)


def test_healthy_sleepers_raise_nothing(recorder, scenes, spawn, engine):
    run = recorder(engine)
    scenes.holder()
    scenes.waiter()
    own = scenes.directory / "own.lock"
    scenes.waiter(path=own, before=f"fcntl.flock(keep('{own}'), fcntl.LOCK_EX)")
    for scene in "idle", "condition", "decoy":
        scenes.mutexes("normal", scene, 3)
    # A pager that nobody reads, and a pipeline after Ctrl-Z.
    scenes.stream("pipe", True)
    for writes in True, False:
        stop(scenes.stream("pipe", writes)[1])
    # Heartbeats, with a timeout that shows and one that does not, and with an alarm.
    for wait in ("a.settimeout(99); a.recv(1)", "a.recv(1)"):
        scenes.python(f"a, b = socket.socketpair()\nif os.fork() == 0: a.close(); ready(); b.recv(1); exit()\n"
                      f"b.close(); {wait}")
    scenes.python(PIPE_CYCLE.format("signal.signal(signal.SIGALRM, print); signal.alarm(99)"))
    # A holder that is at work, and has a stopped child besides.
    busy = scenes.directory / "busy.lock"
    scenes.holder(path=busy, then="import subprocess; subprocess.Popen(['setpriv', '--pdeathsig', 'KILL', 'sh', '-c',"
                                  "'kill -STOP $$']); subprocess.Popen('cat'); ready(); os.wait()")
    scenes.waiter(path=busy)
    # A child that is there to notice its parent's death.
    watchdog = scenes.python("r, w = os.pipe()\nif os.fork() == 0: os.close(w); ready(); os.read(r, 1); os._exit(0)\n"
                             "os.close(r); os.wait()")
    wait_until_asleep(watchdog.pid, "do_wait")
    assert_quiet(run, engine)


def test_a_holder_that_is_traced_and_gets_on_raises_nothing(recorder, scenes, spawn, engine):
    run = recorder(engine)
    tracer = scenes.python(f"""
import ctypes
ptrace = ctypes.CDLL(None).ptrace
if (child := os.fork()) == 0:
    ctypes.CDLL(None).prctl(1, 9)
    fcntl.flock(keep('{scenes.lock_file}'), fcntl.LOCK_EX); ptrace(0, 0, 0, 0); ready()
    while True: os.kill(os.getpid(), signal.SIGUSR1)
while os.wait(): time.sleep(0.005); ptrace(7, child, 0, 0)""")
    scenes.waiter()
    assert_quiet(run, engine)
    assert tracer.poll() is None


def test_a_parallel_make_has_no_victim(recorder, spawn, tmp_path, engine):
    run = recorder(engine)
    (tmp_path / "Makefile").write_text(
        "all: $(addprefix sub,1 2 3)\nsub%:\n\t$(MAKE) -s jobs | cat\njobs: $(addprefix job,1 2 3 4)\n"
        "job%:\n\techo 'int main(void) { return 0; }' | cc -x c -o /dev/null - && sleep 0.7\n")
    make = spawn("make", "-s", "-j4", "-C", tmp_path)
    assert make.wait() == 0
    assert_quiet(run, engine)


def test_an_idle_ring_raises_nothing(recorder, spawn, engine):
    run = recorder(engine)
    ring = spawn(FIXTURES / "async_io", "idle-ring", "/dev/null")
    if ring.stdout.readline() != b"ready\n":
        pytest.skip("io_uring is turned off")
    wait_for(lambda: threads_in(ring.pid, "S"))
    assert_quiet(run, engine)
    assert kstacks_json("why", "--engine", engine, ring.pid)["root"]["state"] == "idle"


def test_an_idle_postgresql_and_a_jvm_raise_nothing(recorder, spawn, engine):
    data = tempfile.mkdtemp(dir="/run")
    shutil.chown(data, "postgres")
    programs = max(pathlib.Path("/usr/lib/postgresql").iterdir()) / "bin"
    as_postgres = {"user": "postgres", "group": "postgres", "cwd": "/", "stderr": subprocess.DEVNULL}
    subprocess.run([programs / "initdb", "--no-sync", "-D", data], stdout=subprocess.DEVNULL, check=True, **as_postgres)
    run = recorder(engine)
    server = spawn(programs / "postgres", "-D", data, "-k", data, "-h", "", **as_postgres)
    wait_for(lambda: subprocess.run([programs / "pg_isready", "-qh", data], check=False).returncode == 0, "PostgreSQL")
    client = spawn(programs / "psql", "-Ath", data, **as_postgres)
    client.stdin.write(b"select 1;\n")
    client.stdin.flush()
    assert client.stdout.readline() == b"1\n"
    jvm = spawn("unshare", "-n", "sh", "-c", "ip link set lo up && exec rmiregistry -J-XX:-UsePerfData",
                stderr=subprocess.DEVNULL)
    wait_for(lambda: " 0A " in "".join(pathlib.Path(f"/proc/{jvm.pid}/net/{name}").read_text() for name in
                                       ("tcp", "tcp6")) and len(threads_in(jvm.pid, "S")) > 10, "the JVM")
    assert_quiet(run, engine)
    for process in server, jvm:
        answer = kstacks_json("why", "--engine", engine, process.pid)
        assert answer["root"]["state"] not in ("deadlock", "stopped", "not-answering"), answer["summary"]
    server.send_signal(signal.SIGQUIT)
    server.wait()
    shutil.rmtree(data)
