"""`kstacks why`: each kind of edge, on both engines."""
import os
import pathlib
import subprocess
import sys

import pytest

from sleepers import BLOCK, IDLE, LOCKS, stop, wait_until_asleep
from support import FIXTURES, kstacks, kstacks_json, threads_in, wait_for


@pytest.fixture
def why(engine):
    return lambda *arguments, **options: kstacks_json("why", "--engine", engine, *arguments, **options)


def tids(answer):
    return [node["tid"] for node in answer["path"] if node["kind"] == "task"]


def children(pid):
    return [int(child) for child in pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def first_task(answer):
    return answer["tasks"][0]


@pytest.mark.parametrize("kind", LOCKS)
def test_a_file_lock_leads_to_its_holder(why, scenes, kind):
    scenes.holder(kind, path=scenes.directory / "other.lock")
    holder = scenes.holder(kind)
    scenes.waiter(kind)
    waiter = scenes.waiter(kind)
    answer = why(waiter.pid)
    assert tids(answer) == [waiter.pid, holder.pid]
    assert answer["root"] == answer["path"][-1] and answer["root"]["state"] == "holding"
    task = first_task(answer)
    assert task["cause"] == "file-lock" and task["resource"] == {"path": str(scenes.lock_file)}
    assert task["blocked_by"] == {"tid": holder.pid, "certainty": "owner", "kind": "file-lock"}


def test_a_range_lock_leads_to_the_holder_of_that_range(why, scenes):
    take = f"f = keep('{scenes.lock_file}'); "
    scenes.python(take + f"fcntl.lockf(f, fcntl.LOCK_EX, 10, 0); {IDLE}")
    scenes.python(take + f"fcntl.lockf(f, fcntl.LOCK_SH, 10, 20); {IDLE}")
    holder = scenes.python(take + f"fcntl.lockf(f, fcntl.LOCK_EX, 10, 30); {IDLE}")
    waiter = scenes.python(take + "ready(); fcntl.lockf(f, fcntl.LOCK_SH, 20, 15)")
    wait_until_asleep(waiter.pid, "fcntl_setlk")
    assert first_task(why(waiter.pid))["blocked_by"] == {"tid": holder.pid, "certainty": "owner", "kind": "file-lock"}


def test_a_lock_that_a_shell_took_through_flock_leads_to_the_shell(why, scenes, spawn):
    shell = spawn("bash", "-c", f"exec 9>{scenes.lock_file}; flock 9; echo; read")
    shell.stdout.readline()
    waiter = scenes.waiter()
    assert tids(why(waiter.pid))[:2] == [waiter.pid, shell.pid]


def test_a_lease_leads_to_its_holder(why, scenes):
    holder = scenes.python(f"signal.signal(signal.SIGIO, signal.SIG_IGN); f = keep('{scenes.lock_file}');"
                           f"fcntl.fcntl(f, fcntl.F_SETLEASE, fcntl.F_WRLCK); {IDLE}")
    waiter = scenes.python(f"ready(); open('{scenes.lock_file}')")
    wait_until_asleep(waiter.pid, "break_lease")
    answer = why(waiter.pid)
    assert tids(answer) == [waiter.pid, holder.pid]
    assert f"waits for a lease ({scenes.lock_file})" in answer["summary"]


@pytest.mark.parametrize("kind", ["normal", "recursive", "errorcheck", "pi", "robust", "shared"])
def test_a_mutex_leads_to_its_owner(why, scenes, kind):
    process, owner, [waiter] = scenes.mutexes(kind, "idle")
    answer = why(process.pid)
    assert tids(answer) == [waiter, owner]
    assert first_task(answer)["cause"] == "futex" and first_task(answer)["blocked_by"]["certainty"] == "owner"


def test_the_owner_of_a_mutex_is_found_across_pid_namespaces(why, spawn):
    outer = spawn("unshare", "-pf", "--kill-child", FIXTURES / "mutexes", "normal", "idle")
    assert [outer.stdout.readline() for _ in range(2)] == [b"2\n", b"3\n"]
    [pid] = children(outer.pid)
    _, owner, waiter = sorted(map(int, os.listdir(f"/proc/{pid}/task")))
    wait_until_asleep(waiter, "futex")
    assert tids(why(waiter)) == [waiter, owner]


@pytest.mark.parametrize("scene, words", [("condition", "No owner can be known"), ("decoy", "No owner can be known"),
                                          ("gone", "Its owner is gone")])
def test_no_owner_is_invented(why, scenes, scene, words):
    _, owner, [waiter] = scenes.mutexes("normal", scene)
    if scene == "gone":
        wait_for(lambda: not os.path.exists(f"/proc/{owner}"), "the owner to end")
    answer = why(waiter)
    assert tids(answer) == [waiter] and "blocked_by" not in first_task(answer)
    assert words in answer["summary"]


@pytest.mark.parametrize("writes", [True, False], ids=["full", "empty"])
@pytest.mark.parametrize("kind", ["pipe", "unix", "tcp"])
def test_a_stream_leads_to_its_other_end(why, scenes, kind, writes):
    sleeper, peer = scenes.stream(kind, writes)
    answer = why(sleeper.pid)
    assert tids(answer) == [sleeper.pid, peer.pid]
    assert first_task(answer)["cause"] == ("pipe" if kind == "pipe" else "socket")
    assert ("room in a full" if writes else "data from") in answer["summary"]


def test_a_parent_that_has_kept_its_copy_of_a_pipe_is_passed_over(why, spawn):
    writer = spawn("yes")
    reader = spawn("sleep", "999", stdin=writer.stdout)
    wait_until_asleep(writer.pid, "pipe_write")
    answer = why(writer.pid)
    assert tids(answer) == [writer.pid, reader.pid] and answer["root"]["certainty"] == "likely"


def test_a_named_pipe_leads_to_its_other_end(why, scenes):
    os.mkfifo(fifo := scenes.directory / "fifo")
    peer = scenes.python(f"keep('{fifo}'); {IDLE}")
    reader = scenes.python(f"f = os.open('{fifo}', os.O_RDONLY); ready(); os.read(f, 1)")
    wait_until_asleep(reader.pid, "pipe_read")
    assert tids(why(reader.pid)) == [reader.pid, peer.pid]


@pytest.mark.parametrize("family, address", [("AF_UNIX", "'\\0kstacks-test'"), ("AF_INET", "('127.0.0.1', 7311)")])
def test_a_client_that_was_never_accepted_waits_for_the_listener_in_its_namespace(why, scenes, spawn, family, address):
    namespace = spawn("unshare", "-n", "sh", "-c", "ip link set lo up && echo && exec cat")
    namespace.stdout.readline()
    enter = f"import ctypes; assert ctypes.CDLL(None).setns(os.open('/proc/{namespace.pid}/ns/net', 0), 0) == 0;"
    server = scenes.python(f"{enter} s = socket.create_server({address}, family=socket.{family}); {IDLE}")
    client = scenes.python(f"{enter} s = socket.socket(socket.{family}); s.connect({address}); s.settimeout(999);"
                           "ready(); s.recv(1)")
    wait_until_asleep(client.pid, "poll")
    assert tids(why(client.pid)) == [client.pid, server.pid]


def test_a_remote_peer_is_named_with_its_state_and_retransmissions(why, spawn):
    """The peer is an address on a link of the test's own, which nothing answers."""
    client = spawn("unshare", "-n", "sh", "-ec", """
        ip link add near type veth peer name far; ip link set near up; ip link set far up
        ip address add 192.0.2.1/24 dev near; ip neighbour add 192.0.2.7 lladdr 02:00:00:00:00:07 dev near
        exec bash -c 'exec 3<>/dev/tcp/192.0.2.7/5432'""")
    wait_until_asleep(client.pid, "inet_stream_connect", "inet_wait_for_connect")
    root = wait_for(lambda: (root := why(client.pid)["root"])["readings"]["retransmits"] > 1 and root)
    assert (root["kind"], root["name"], root["state"]) == ("server", "192.0.2.7:5432", "not-answering")
    assert "The connection is syn-sent, " in kstacks("why", client.pid).stdout


def test_a_chain_goes_through_a_lock_and_a_child_into_the_kernel(why, scenes, spawn):
    holder = spawn("flock", scenes.lock_file, FIXTURES / "blocked")
    holder.stdout.readline()
    [blocked] = children(holder.pid)
    wait_for(lambda: threads_in(blocked, "D"))
    waiter = scenes.waiter()
    answer = why(waiter.pid)
    assert tids(answer)[:4] == [waiter.pid, holder.pid, blocked, *children(blocked)]
    assert [task["blocked_by"]["kind"] for task in answer["tasks"][:3]] == ["file-lock", "child", "vfork"]


def test_a_stopped_holder_is_the_root(why, scenes):
    holder, waiter = scenes.holder(), scenes.waiter()
    stop(holder)
    assert (why(waiter.pid)["root"]["tid"], why(holder.pid)["root"]["state"]) == (holder.pid, "stopped")
    assert f"kill -CONT {holder.pid}" in kstacks("why", waiter.pid).stdout


def test_a_traced_task_names_its_debugger(why, scenes):
    debugger = scenes.python(f"import ctypes; ready(); ctypes.CDLL(None).ptrace(16, int(input()), 0, 0); {IDLE}")
    target = scenes.python(IDLE)
    debugger.stdin.write(b"%d\n" % target.pid)
    debugger.stdin.flush()
    wait_for(lambda: threads_in(target.pid, "t"))
    answer = why(target.pid)
    assert answer["root"]["state"] == "stopped" and "stopped by a debugger" in answer["summary"]
    assert answer["actor"]["pid"] == debugger.pid


@pytest.mark.parametrize("kind", ["flock", "ofd"])
def test_a_cycle_of_file_locks_is_a_deadlock(why, scenes, kind):
    first, second = scenes.lock_cycle(kind)
    answer = why(first.pid)
    assert tids(answer) == [first.pid, second.pid] and answer["root"]["state"] == "deadlock"
    assert answer["summary"].startswith("Deadlock: ")
    assert f"({scenes.directory}/a)" in answer["summary"] and f"({scenes.directory}/b)" in answer["summary"]


def test_a_deadlock_of_mutexes_shows_where_each_thread_waits(engine, why, scenes):
    process, owner, [waiter] = scenes.mutexes("normal", "deadlock")
    wait_for(lambda: why(process.pid)["root"]["state"] == "deadlock")
    assert sorted(tids(why(process.pid))) == [owner, waiter]
    text = kstacks("why", "--engine", engine, "--user-stacks", process.pid).stdout
    assert text.count("take_in_order") == 2 and text.count("held by") >= 2


def test_a_parent_that_does_not_read_its_childs_output_is_in_a_deadlock(why, scenes):
    parent = scenes.python("import subprocess; child = subprocess.Popen('yes', stdout=subprocess.PIPE); ready();"
                           "child.wait()")
    [child] = children(parent.pid)
    wait_until_asleep(child, "pipe_write")
    wait_until_asleep(parent.pid, "do_wait")
    answer = why(parent.pid)
    assert tids(answer) == [parent.pid, child] and answer["root"]["state"] == "deadlock"


def test_an_idle_task_waits_for_work(why, scenes):
    idle = scenes.python("import select; ready(); select.epoll().poll()")
    wait_until_asleep(idle.pid, "ep_poll", "epoll_wait")
    answer = why(idle.pid)
    assert answer["summary"] == f"python3[{idle.pid}] waits for work in epoll_wait."
    assert answer["root"]["state"] == "idle" and tids(answer) == [idle.pid]


def test_the_other_threads_are_grouped(engine, scenes):
    process, owner, waiters = scenes.mutexes("normal", "blocked", 20)
    wait_for(lambda: threads_in(process.pid, "D"))
    text = kstacks("why", "--engine", engine, process.pid).stdout
    assert text.startswith(f"waiter[{waiters[0]}] waits for a mutex (0x")
    [row] = [line for line in text.splitlines() if "19 × waiter" in line]
    assert row.endswith(f"wait for a mutex held by {owner}")
    assert len(text.splitlines()) < 20


def test_a_starved_holder_leads_to_the_cpus(why, scenes, spawn):
    cpu = str(min(os.sched_getaffinity(0)))
    holder = scenes.holder(then=f"os.sched_setaffinity(0, [{cpu}]); os.nice(19); ready()\nwhile True: pass")
    waiter = scenes.waiter()
    spawn("taskset", "-c", cpu, "sh", "-c", "while :; do :; done")
    answer = wait_for(lambda: (answer := why(waiter.pid))["root"]["kind"] == "cpu" and answer)
    assert tids(answer) == [waiter.pid, holder.pid] and answer["root"]["state"] == "overloaded"
    assert answer["tasks"][1]["cause"] == "cpu-wait"


def test_a_zombie_and_a_running_task_get_an_answer(why, spawn):
    zombie, busy = spawn("true"), spawn("sh", "-c", "echo; while :; do :; done")
    busy.stdout.readline()
    wait_for(lambda: threads_in(zombie.pid, "Z"))
    assert "has ended" in why(zombie.pid)["summary"]
    assert tids(why(busy.pid)) == [busy.pid]


def test_why_leaves_its_target_asleep(why, scenes):
    holder, waiter = scenes.holder(then=BLOCK), scenes.waiter()

    def switches():
        return [line for process in (holder, waiter)
                for line in pathlib.Path(f"/proc/{process.pid}/status").read_text().splitlines() if "ctxt" in line]
    before = switches()
    assert tids(why(waiter.pid, "--user-stacks"))[:2] == [waiter.pid, holder.pid]
    assert switches() == before


def test_hostile_names_stay_text(scenes):
    path = scenes.directory / "a\x1b[31m"
    scenes.holder(path=path)
    text = kstacks("why", scenes.waiter(path=path).pid).stdout
    assert "\x1b" not in text and "a\\x1b[31m" in text


def test_a_missing_id_or_privilege_gets_one_line(scenes, as_nobody):
    assert kstacks("why", 4194000, status=1).stderr == "kstacks: there is no process or thread 4194000\n"
    assert "a process id is needed" in kstacks("why", status=2).stderr
    pid = scenes.python(IDLE).pid
    done = kstacks("why", pid, status=1, **as_nobody)
    assert (done.stdout, done.stderr) == ("", f"kstacks: no permission to see what {pid} waits for: run it as root\n")


def test_now_on_a_sleeper_points_to_why(engine, spawn):
    sleeper = spawn("sleep", "999", stdin=subprocess.DEVNULL)
    wait_until_asleep(sleeper.pid, "nanosleep")
    assert f"kstacks why {sleeper.pid}" in kstacks("now", "--engine", engine, "-p", sleeper.pid).stdout


def test_a_lock_of_the_same_name_on_another_filesystem_is_another(why, scenes, spawn):
    def container():
        script = f"mount -t tmpfs none /mnt && exec flock /mnt/app.lock {sys.executable} -c 'input(print(flush=True))'"
        holder = spawn("unshare", "-m", "sh", "-c", script)
        holder.stdout.readline()
        return holder
    stop(container())
    holder = container()
    waiter = spawn("nsenter", "-m", "-t", holder.pid, "flock", "/mnt/app.lock", "true")
    wait_until_asleep(waiter.pid, "lock_inode_wait")
    assert first_task(why(waiter.pid))["blocked_by"] == {"tid": holder.pid, "certainty": "owner", "kind": "file-lock"}


def test_a_holder_whose_main_thread_has_ended_is_found(why, scenes):
    holder = scenes.holder(then="import ctypes, threading; threading.Thread(target=signal.pause).start(); ready();"
                                "ctypes.CDLL(None).pthread_exit(0)")
    wait_for(lambda: threads_in(holder.pid, "Z"))
    answer = why(scenes.waiter().pid)
    assert answer["tasks"][1]["pid"] == holder.pid != answer["tasks"][1]["tid"]


@pytest.mark.parametrize("kind, listen, call", [
    ("AF_UNIX", "s.listen(0)", "kept.append(c := socket.socket(socket.AF_UNIX)); c.connect(address)"),
    ("AF_INET", "s.listen(0)", "kept.append(c := socket.socket()); c.connect(address)"),
    ("AF_UNIX, socket.SOCK_DGRAM", "", "socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b'x', address)")],
    ids=["unix", "tcp", "datagram"])
def test_a_full_queue_leads_to_its_server(why, scenes, kind, listen, call):
    name = "('127.0.0.1', 0)" if kind == "AF_INET" else f"'{scenes.directory}/socket'"
    server = scenes.python(f"s = socket.socket(socket.{kind}); s.bind({name})\n{listen}\n"
                           "ready(); print(repr(s.getsockname()), flush=True); signal.pause()")
    client = scenes.python(f"address = {server.stdout.readline().decode()}kept = []; ready()\nwhile True: {call}")
    wait_until_asleep(client.pid, "unix_wait_for_peer", "inet_stream_connect")
    wait_for(lambda: tids(why(client.pid)) == [client.pid, server.pid], "the server to be named")


def test_a_poll_for_a_childs_output_leads_to_the_child(why, scenes):
    parent = scenes.python("import subprocess; subprocess._USE_VFORK = False; ready();"
                           "subprocess.run(['sh', '-c', 'kill -STOP $$'], capture_output=True)")
    [child] = wait_for(lambda: children(parent.pid))
    wait_for(lambda: threads_in(child, "T"))
    wait_until_asleep(parent.pid, "poll")
    answer = why(parent.pid)
    assert tids(answer) == [parent.pid, child] and answer["root"]["state"] == "stopped"


def test_readers_that_wait_for_each_other(why, scenes):
    """With a timeout it is a heartbeat. With none that shows, it may still be one."""
    for timeout, start in ("99", "python3["), ("None", "Likely deadlock: "):
        parent = scenes.python(f"a, b = socket.socketpair()\nif os.fork() == 0: a.close(); ready(); b.recv(1); exit()\n"
                               f"b.close(); a.settimeout({timeout}); a.recv(1)")
        wait_until_asleep(parent.pid, "poll", "recvmsg")
        wait_until_asleep(children(parent.pid)[0], "recvmsg")
        assert why(parent.pid)["summary"].startswith(start)
