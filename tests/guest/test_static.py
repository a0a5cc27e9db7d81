"""The static file: alone in an empty root, and as the service on Debian 11 with Linux 5.10 and systemd 247."""
import json
import os
import re
import shutil

import pytest

from harness import stalls
from harness.guest import Guest, wait_for
from harness.image import OLD_KERNEL, PACKAGING, output
from harness.service import Service, is_stuck_on_nfs

pytestmark = pytest.mark.full

SOURCE = PACKAGING.parent
CONFIG = "/etc/kstacks/kstacks.conf"
PROGRAM = "/usr/local/bin/kstacks"
FILES = "find /etc /usr /lib/systemd -name '*kstacks*' | sort"
UNIT_IN_ETC = "/etc/systemd/system/kstacks.service"


@pytest.fixture
def root(static, tmp_path):
    for name in ("proc", "sys", "dev"):
        (tmp_path / "root" / name).mkdir(parents=True)
    shutil.copy(static, tmp_path / "root/kstacks")
    return tmp_path / "root"


def in_root(root, script):
    """Runs a script beside a sleeping task, $SLEEPER, in namespaces of its own. `kstacks` there sees only the root."""
    return output("unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "bash", "-euc", f"""
        for name in proc sys dev; do mount --rbind /$name "$ROOT/$name"; done
        kstacks() {{ ${{TRACE-}} chroot "$ROOT" /kstacks "$@"; }}
        sleep 999 & SLEEPER=$!
        until grep -q nanosleep /proc/$SLEEPER/stack; do sleep 0.01; done
        {script}""", env={"PATH": os.environ["PATH"], "ROOT": str(root), "LANG": "en_US.UTF-8"}, cwd=root.parent)


@pytest.fixture
def guest(static):
    with Guest(OLD_KERNEL) as old:
        old.put({"/root/kstacks": static})
        yield old


def refusal(guest, script):
    before = guest.output(FILES)
    result = guest.run(script, check=False)
    assert result.returncode == 1 and guest.output(FILES) == before
    return result.stderr


def test_it_is_small_and_static_and_carries_its_notices(static):
    assert static.stat().st_size <= 6_000_000
    assert not re.search("INTERP|DYNAMIC", output("readelf", "--segments", static))
    notices = output(static, "--licenses")
    assert notices.startswith((SOURCE / "LICENSE").read_text())
    for source in ("glibc", "systemd", "elfutils", "libseccomp", "libbpf", "libunwind", "ncurses", "jansson", "uthash"):
        assert f"== {source} ==" in notices and f"snapshot.debian.org/package/{source}/" in notices
    assert notices.count("GNU LESSER GENERAL PUBLIC LICENSE") >= 2


def test_the_commands_work_in_an_empty_root(root):
    shutil.copytree(SOURCE / "tests/recordings/layers/nfs", root / "recording")
    assert "tasks" in json.loads(in_root(root, "kstacks now --json"))
    assert "sleep[" in in_root(root, "kstacks why $SLEEPER")
    assert "clock_nanosleep" in in_root(root, "kstacks stack -q 9 $SLEEPER")
    assert "clock_nanosleep" in in_root(root, "kstacks profile -n 2 -p $SLEEPER --format folded")
    assert "NFS server nas1 is not answering" in in_root(root, "kstacks report /recording")
    assert "nas1" in in_root(root, "kstacks report /recording --format html")
    assert "nfs" in in_root(root, "echo '[<0>] rpc_wait_bit_killable+0xd/0x60 [sunrpc]' | kstacks explain").lower()


def test_source_lines_are_read(root):
    stack = in_root(root, """printf '#include <unistd.h>\\nint main(void) { pause(); }' >waits.c
                             gcc -g -o waits waits.c
                             ./waits & until grep -q pause /proc/$!/stack; do sleep 0.01; done
                             kstacks stack -q 9 $!""")
    assert "waits.c:2" in stack


def test_users_come_from_the_file_and_no_module_is_opened(root):
    (root / "etc").mkdir()
    (root / "etc/nsswitch.conf").write_text("passwd: sss systemd ldap files\ngroup: sss systemd ldap files\n")
    (root / "etc/passwd").write_text("+::::::\nkeeper:x:0:0::/:/bin/sh\n")
    answer = json.loads(in_root(root, "TRACE='strace -fo trace -e %file,connect' kstacks why $SLEEPER --json"))
    assert answer["tasks"][0]["user"] == "keeper"
    calls = (root.parent / "trace").read_text().split('execve("/kstacks"')[1]
    assert "/etc/passwd" in calls and not re.findall(r"nsswitch|libnss|nscd|gconv|/locale", calls)


@pytest.mark.parametrize("term, locale, branch", [("tmux-256color", "en_US.UTF-8", "└─ 5 × cp"),
                                                  ("xterm-kitty", "de_DE.utf8", "└─ 5 × cp"),
                                                  ("screen", "C", "`- 5 x cp")])
def test_top_needs_no_terminfo_and_no_locale(root, term, locale, branch):
    shutil.copytree(SOURCE / "tests/recordings/layers/nfs", root / "recording")
    screens = in_root(root, f"""
        tmux() {{ command tmux -u -f /dev/null -S socket "$@"; }}
        shows() {{ for _ in $(seq 1200); do tmux capture-pane -p | grep -F -- "$1" && return; sleep 0.1; done; false; }}
        LANG=C.UTF-8 tmux new-session -d -x 100 -y 30 \\
            "TERM={term} LANG={locale} chroot '$ROOT' /kstacks top /recording; echo status $?; read end"
        shows ' cp'
        tmux send-keys -l /aé; shows 'Filter: a'
        tmux send-keys C-c; shows 'status 0'""")
    assert branch in screens


def test_one_look_on_debian_11(guest):
    assert guest.output("uname -r").startswith("5.10.") and "systemd 247" in guest.output("systemctl --version")
    with stalls.directory_lock(guest) as stall:
        for engine in ("bpf", "proc"):
            [incident] = json.loads(guest.output(f"/root/kstacks now --json --engine {engine}"))["incidents"]
            assert incident["root"]["name"] == "nas1"
            assert "mkdir" in guest.output(f"/root/kstacks stack -s --engine {engine} {stall.holder}")
    guest.run("/root/kstacks check")


def test_install_upgrade_in_an_incident_reboot_and_remove(guest):
    service = Service(guest)
    guest.run("umask 077; /root/kstacks install")
    assert guest.output(f"stat -c %a {PROGRAM} {CONFIG} /etc/kstacks").split() == ["755", "644", "755"]
    assert guest.read(CONFIG) == (SOURCE / "conf/kstacks.conf").read_text()
    assert guest.output(f"readlink /proc/{service.property('MainPID')}/exe") == PROGRAM
    assert "Defined-By: kstacks" in guest.output("journalctl --dump-catalog")
    service.await_samples(1)
    assert "bpf" in service.property("StatusText").lower()

    edit = "[sample]\nperiod = 0.5s\n[incident]\nafter = 3s\n"
    guest.write(CONFIG, edit)
    guest.run("systemctl reload kstacks")
    with stalls.nfs(guest):
        incident = service.await_incident(is_stuck_on_nfs)
        old_pid = service.property("MainPID")
        guest.run("kstacks install")
        assert service.property("MainPID") not in (old_pid, "0")
        service.await_samples(4)
    service.await_incident(lambda other: other["id"] == incident["id"] and other["end"], "the recovery")
    wait_for(lambda: any(wait.get("traced") for wait in service.report()["longest_waits"]), "a traced wait",
             interval=0.5)

    guest.power_cut()
    assert service.property("ActiveState") == "active"
    guest.run("kstacks install --remove")
    guest.wait_until("! systemctl -q is-active kstacks kstacks-mounts kstacks-up")
    assert guest.output(FILES).split() == ["/etc/kstacks", CONFIG, f"{CONFIG}.d"]
    assert guest.read(CONFIG) == edit and service.log()


def test_remove_leaves_nothing_and_a_separate_usr_local_is_noticed(guest):
    guest.run("mount -t tmpfs tmpfs /usr/local; /root/kstacks install")
    assert Service(guest).property("FragmentPath") == UNIT_IN_ETC
    guest.run("kstacks install --remove")
    assert guest.output(FILES) == ""
    assert "nothing to remove" in guest.output("/root/kstacks install --remove")


def install_package(guest, name, script):
    guest.run(f"""mkdir -p /tmp/{name}/DEBIAN; cd /tmp/{name}; {script}
                  printf '%s\\n' 'Package: {name}' 'Version: 1' 'Architecture: all' 'Maintainer: -' 'Description: -' \\
                      >DEBIAN/control
                  dpkg-deb -Znone --build . ../{name}.deb; dpkg -i ../{name}.deb""")


def test_install_leaves_what_is_not_its_own(guest):
    service = Service(guest)
    guest.run("cp /root/kstacks /tmp/copy")
    assert "needs root" in refusal(guest, "setpriv --reuid 65534 /tmp/copy install")

    guest.run("systemctl mask kstacks")
    assert "unmask" in refusal(guest, "/root/kstacks install")
    guest.run("systemctl unmask kstacks")

    guest.write(PROGRAM, "#!/bin/sh\n")
    for command in ("install", "install --remove"):
        assert "is not this program" in refusal(guest, f"/root/kstacks {command}")
    guest.run(f"rm {PROGRAM}")
    assert "Read-only" in guest.run("unshare -m sh -c 'mount -o bind,ro /etc /etc; /root/kstacks install'",
                                    check=False).stderr
    guest.run("/root/kstacks install --remove")

    install_package(guest, "site-tools", f"install -D /bin/true .{PROGRAM}")
    for command in ("install", "install --remove"):
        assert "belongs to the package site-tools" in refusal(guest, f"/root/kstacks {command}")
    guest.run(f"cmp /bin/true {PROGRAM}; dpkg --purge site-tools")

    guest.run("/root/kstacks install")
    install_package(guest, "kstacks", """install -D /root/kstacks usr/bin/kstacks; mkdir -p lib/systemd/system
        cp /usr/local/lib/systemd/system/* lib/systemd/system
        sed -i s,/usr/local/bin,/usr/bin, lib/systemd/system/*""")
    guest.run("/root/kstacks install --remove")
    assert guest.output(f"readlink /proc/{service.property('MainPID')}/exe") == "/usr/bin/kstacks"
    assert guest.output("cat /etc/systemd/system/multi-user.target.wants/kstacks.service")
    for command in ("install", "install --remove"):
        assert "from a package" in refusal(guest, f"/root/kstacks {command}")
