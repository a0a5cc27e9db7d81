"""kstacks offcpu on stock kernels, which have a kprobe in place of the tracepoint that -m uses on later ones."""
import pytest

from harness import stalls


@pytest.mark.one_thread
@pytest.mark.parametrize("options", ["", "-m 1000"])
def test_finished_waits_and_a_hung_one(guest, options):
    with stalls.nfs(guest):
        lines = guest.output(f"echo | /opt/fixtures/napper 100000 20 >/dev/null 2>&1 & "
                             f"kstacks offcpu -uf {options} 2; kill $!").splitlines()
    waits = {stack: int(us) for stack, us in (line.rsplit(" ", 1) for line in lines)}

    # The client wakes for each retry, so the one wait is several.
    assert sum(us for stack, us in waits.items() if ";rpc_" in stack or ";nfs" in stack) >= 1800000
    naps = max((stack for stack in waits if stack.startswith("napper;")), key=waits.get)
    assert ";main;follow_plan;take_naps;" in naps and ";do_nanosleep;schedule;__schedule" in naps
