"""User stacks in real stalls. A binary on the hung mount costs its own frames, and nothing of anyone else's."""
import contextlib
import json

import pytest

from harness import stalls
from harness.guest import wait_for
from harness.service import SecondService

ENGINES = ("bpf", "proc")
CHAIN = "vfork:in_vfork:inner:middle:outer:main"
USER_STACKS = {"sample.user_stacks": "yes", "sample.states": "D", "incident.after": "1s"}


@contextlib.contextmanager
def chain(guest, program="/opt/fixtures/chain"):
    """The fixture in D. Its standard input never ends."""
    pid = int(guest.output(f"""[ -p /run/never ] || mkfifo /run/never
                               {program} vfork <>/run/never >/dev/null 2>&1 & echo $!"""))
    try:
        guest.wait_until(f"grep -q kernel_clone /proc/{pid}/stack", rescue=True)
        yield pid
    finally:
        guest.run(f"kill -9 {pid}", rescue=True)


def on_both_engines(guest, arguments):
    """The output of a kstacks command on each engine. They run side by side, as each may wait for a deadline."""
    texts = guest.output(f"""for e in {' '.join(ENGINES)}; do kstacks {arguments} --engine $e >/run/out.$e 2>&1 & done
                             wait; cat /run/out.bpf; echo =====; cat /run/out.proc""")
    return texts.split("=====")


def recorded_stack(service, pid):
    def stack():
        tasks = (task for incident in service.report()["incidents"] for task in incident["tasks"] if task["pid"] == pid)
        return next((":".join(task["user_stack"]) for task in tasks if task.get("user_stack")), None)
    service.await_samples(1)
    return wait_for(stack, f"a user stack of {pid}")


@pytest.mark.any_kernel
def test_a_binary_on_a_lost_nfs_server(guest, service):
    recorders = service, SecondService(guest)
    with contextlib.ExitStack() as undo:
        guest.run("""cp /opt/fixtures/chain /export/; mkdir -p /mnt/programs
                     mount -t nfs -o vers=3,hard,nolock nas1:/export /mnt/programs""")
        undo.callback(guest.run, "umount -l /mnt/programs")
        remote = undo.enter_context(chain(guest, "/mnt/programs/chain"))
        undo.enter_context(stalls.nfs(guest))
        local = undo.enter_context(chain(guest))
        for recorder, engine in zip(recorders, ENGINES):
            recorder.start(engine, USER_STACKS)
        undo.callback(recorders[1].reset)

        for text in on_both_engines(guest, f"stack -s {remote}"):
            assert "  vfork:chain+0x" in text and ":__libc_start_main" in text and "guessed" in text, text
        for recorder in recorders:
            assert recorded_stack(recorder, local).startswith(CHAIN)
            assert recorded_stack(recorder, remote).startswith("vfork:chain+0x")

        def spared(engine):
            """`now` does not even try to open the binary."""
            found = json.loads(guest.output(f"kstacks now --json --user-stacks --states D --engine {engine}"))
            (task,) = [task for task in found["tasks"] if task["tid"] == remote]
            return "tasks are stuck on its filesystem" in task.get("user_stack_detail", {}).get("cut", "")
        for engine in ENGINES:
            wait_for(lambda: spared(engine), f"the stalled mount to be spared, with {engine}")


@pytest.mark.any_kernel
@pytest.mark.parametrize("held", ["flush", pytest.param("read", marks=pytest.mark.full)])
def test_a_binary_on_a_hung_fuse_server(guest, service, held):
    """Whoever closes such a file waits for the server, unkillably, so the sampler must never hold one."""
    guest.run("modprobe fuse; touch /run/program; rm -f /run/held")
    server = guest.spawn("/opt/fixtures/program_fuse /opt/fixtures/chain /run/program /run/held")
    guest.wait_until("[ -s /run/program ]", rescue=True)
    try:
        with chain(guest, "/run/program") as victim:
            guest.run(f"echo {held} >/run/held", rescue=True)
            service.start("auto", USER_STACKS)
            assert recorded_stack(service, victim).startswith("vfork:program+0x")
            with chain(guest) as healthy:
                assert recorded_stack(service, healthy).startswith(CHAIN)
    finally:
        guest.run(f"kill -9 {server}; umount -l /run/program", rescue=True)


@pytest.mark.any_kernel
def test_a_wedged_process_says_so_and_keeps_its_kernel_stacks(guest):
    with stalls.mmap_lock(guest) as stall:
        for text in on_both_engines(guest, f"stack --kernel {stall.processes[0]}"):
            assert "do_mprotect_pkey" in text and "(no user stack: the read blocked, and timed out)" in text, text


def test_a_page_fault_on_a_suspended_disk(guest):
    with stalls.filesystem(guest) as disk:
        guest.run(f"dd if=/dev/zero of={disk.path} bs=4k count=1 oflag=direct conv=fsync")
        with stalls.suspend(guest) as stall:
            pid = stall.block(f"/opt/fixtures/chain mapped {disk.path}", "filemap_fault")
            for text in on_both_engines(guest, f"stack -s {pid}"):
                assert "  in_mapped:inner:middle:outer:main:" in text and "guessed" not in text, text
