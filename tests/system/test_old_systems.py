"""kstacks with system calls filtered out, with the kernel types of RHEL 8, and with kernel addresses hidden."""
import errno
import json
import re
import subprocess

import pytest

from kernel_types import KERNEL_BTF, POINTER, STRUCT, UNION, KernelTypes
from support import FIXTURES, KSTACKS, Recorder, seconds, wait_for

# What kstacks or a library may call, and Linux 4.18 or the filter of systemd 239 lacks; and some that 3.10 lacks.
NEWER_CALLS = ("openat2,close_range,clone3,faccessat2,epoll_pwait2,pidfd_open,pidfd_send_signal,pidfd_getfd,rseq,statx,"
               "memfd_create,getrandom,renameat2,copy_file_range,seccomp,kcmp,mlock2,preadv2,pwritev2")
NO_RUN_ON_DEMAND = "bpf=10"  # BPF_PROG_TEST_RUN, by which the kernel names addresses
NO_FILTERS = "seccomp,prctl=22"  # PR_SET_SECCOMP
ERRORS = pytest.mark.parametrize("error", [errno.ENOSYS, errno.EPERM], ids=errno.errorcode.get)


def without(calls, error=errno.ENOSYS):
    return [FIXTURES / "without_calls", error, calls]


def mounted(*mounts):
    """Each is the arguments of one mount, in a mount namespace of the command's own."""
    return ["unshare", "--mount", "sh", "-ec", "".join(f"mount {mount}; " for mount in mounts) + 'exec "$@"', "sh"]


def run(wrapper, *arguments, status=0):
    done = subprocess.run([*map(str, (*wrapper, KSTACKS, *arguments))], capture_output=True, text=True, check=False,
                          timeout=120)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def check(wrapper, *arguments, status=0):
    """The lines of `kstacks check`, by their names."""
    out = run(wrapper, "check", *arguments, status=status).stdout
    return {name.strip(): f"{word} {text}" for name, word, text in re.findall(r"^  (.{15}) (yes|no) +(.*)", out, re.M)}


def captured(wrapper, pid, *arguments):
    [task] = [task for task in json.loads(run(wrapper, "now", "--json", "-p", pid, *arguments).stdout)["tasks"]
              if task["tid"] == pid]
    return task


@ERRORS
def test_a_capture_is_the_same_without_the_newer_calls(blocked, error):
    pid = blocked().pid
    expected = captured([], pid, "--user-stacks", "--engine", "proc")
    found = captured(without(NEWER_CALLS, error), pid, "--user-stacks")
    assert len(expected["user_stack"]) > 2
    for field in ("cause", "syscall", "kernel_stack", "user_stack", "cmdline"):
        assert found[field] == expected[field]


@ERRORS
def test_the_recorder_and_its_command_do_without_the_newer_calls(spawn, blocked, tmp_path, error):
    seen = tmp_path / "seen"
    recording = Recorder(lambda *command, **options: spawn(*without(NEWER_CALLS, error), *command, **options), tmp_path,
                         config=f"[incident]\ncommand = /bin/cp /dev/stdin {seen}\n")
    blocked()
    wait_for(lambda: seen.exists() and "process-wait" in seen.read_text(), "the command")
    recording.stop()
    for form in (["--json"], ["--redact"]):
        assert "process-wait" in run(without(NEWER_CALLS, error), "report", recording.logs, *form).stdout


@ERRORS
def test_what_has_no_stand_in_gives_its_true_reason(error):
    lines = check(without(f"bpf,perf_event_open,{NO_FILTERS}", error))
    assert re.match("no .*filter", lines["BPF"]) and re.match("no .*filter", lines["perf samples"])
    assert re.match("no .*seccomp", lines["user stack"]) and lines["cause"] == "yes process-wait"


def test_bpf_loads_without_faccessat2_or_names_it():
    """Whether it is needed depends on the release of libbpf."""
    assert re.match("yes|no .*faccessat2", check(without("faccessat2", errno.EPERM))["BPF"])


def test_check_needs_user_stacks_only_where_they_are_recorded(tmp_path):
    config = tmp_path / "kstacks.conf"
    config.write_text(f"[sample]\nengine = proc\nuser_stacks = yes\n[log]\nspool_directory = {tmp_path}\n")
    no_memory = mounted("-t tmpfs -o ro none /dev/shm", "-t tmpfs -o ro none /run") + without("memfd_create")
    lines = check(no_memory, "-c", config, status=1)
    assert lines["user stack"].startswith("no memfd_create is missing") and lines["spool"].startswith("yes")


def test_a_capture_needs_no_device(blocked):
    pid = blocked().pid
    expected, found = (captured(wrapper, pid, "--user-stacks", "--engine", "proc")
                       for wrapper in ([], mounted("-t tmpfs none /dev")))
    for field in ("cause", "kernel_stack", "user_stack", "cmdline"):
        assert found[field] == expected[field]


def test_auto_takes_proc_when_bpf_cannot_name_frames(tmp_path):
    hidden = tmp_path / "kallsyms"
    hidden.write_text("0000000000000000 T _text\n0000000000000000 T kernel_clone\n")
    old_kernel = mounted(f"--bind {hidden} /proc/kallsyms") + without(NO_RUN_ON_DEMAND, errno.EOPNOTSUPP)
    lines = check(old_kernel)
    assert re.match("no .*kptr_restrict", lines["BPF"]) and lines["cause"] == "yes process-wait"

    lines = check(old_kernel, "--engine", "bpf", status=1)
    assert re.fullmatch("no 0x\\w+, which has no name", lines["kernel stack"]) and lines["cause"].startswith("no")


def test_bpf_names_frames_by_kallsyms_where_the_kernel_does_not():
    lines = check(without(NO_RUN_ON_DEMAND, errno.EOPNOTSUPP))
    assert lines["BPF"].startswith("yes") and lines["cause"] == "yes process-wait"
    assert lines["short waits"].startswith("no only sampled: ")


@pytest.fixture(scope="module")
def rhel_8(tmp_path_factory):
    """This kernel's layout under the names of RHEL 8, less all that kstacks is to do without."""
    types = KernelTypes()
    types.rename("task_struct", "start_boottime", "real_start_time")
    types.rename("mm_struct", "mmap_lock", "mmap_sem")
    types.rename("kernfs_node", "__parent", "parent")
    for structure, name in (("task_struct", "blocker"), ("task_struct", "worker_private"), ("kthread", "full_name")):
        types.rename(structure, name, f"gone_{name}")

    # A field that has changed lies in a union with its old form.
    state = types.member("task_struct", "__state")
    state[:2] = "", types.add(UNION, "", 4, [["__state", state[1], 0]])

    # Here the extension is the task's own leader, so that the count of execs is a true one.
    extension = types.add(STRUCT, "task_struct_rh", 65536, [list(types.member("task_struct", "self_exec_id"))])
    types.rename("task_struct", "self_exec_id", "rh_reserved_self_exec_id")
    task = types.members(types.structs["task_struct"])
    task.append(["task_struct_rh", types.add(POINTER, "", extension), types.member("task_struct", "group_leader")[2]])
    task.sort(key=lambda member: member[2] & 0xffffff)

    # An rwsem's owner was a pointer, in locks that had wait lists.
    types.member("rw_semaphore", "owner")[1] = types.member("task_struct", "group_leader")[1]
    for lock in ("mutex", "rw_semaphore"):
        if not types.member(lock, "wait_list"):
            members = types.members(types.structs[lock])
            members.append(["wait_list", types.structs["list_head"], members[-1][2]])
    return mounted(f"--bind {types.write(tmp_path_factory.mktemp('btf') / 'vmlinux')} {KERNEL_BTF}")


def test_the_scan_reads_the_same_under_the_names_of_rhel_8(rhel_8, blocked):
    pid = blocked().pid
    expected, found = (captured(wrapper, pid, "--engine", "bpf") for wrapper in ([], rhel_8))
    for field in ("state", "ppid", "uid", "comm", "cause", "syscall", "kernel_stack", "blocked_by"):
        assert found[field] == expected[field]
    assert seconds(found["started"]) == pytest.approx(seconds(expected["started"]), abs=1)


def test_every_trace_loads_under_the_names_of_rhel_8(rhel_8, spawn, tmp_path):
    recording = Recorder(lambda *command, **options: spawn(*rhel_8, *command, **options), tmp_path, engine="bpf")
    recording.samples(1)
    recording.stop()
    assert not recording.said("cannot be traced")

    sleeper = spawn(FIXTURES / "napper", 100000, 10)
    sleeper.stdin.write(b"\n")
    sleeper.stdin.flush()
    assert "take_naps" in run(rhel_8, "offcpu", "-p", sleeper.pid, 1).stdout


def test_a_field_that_the_scan_needs_is_named(tmp_path):
    types = KernelTypes()
    types.rename("task_struct", "utime", "user_time")
    lines = check(mounted(f"--bind {types.write(tmp_path / 'vmlinux')} {KERNEL_BTF}"))
    assert lines["BPF"].startswith("no this kernel lacks struct task_struct.utime ")
    assert lines["cause"] == "yes process-wait"
