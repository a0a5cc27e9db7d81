"""`now`, `check`, and what all commands share."""
import os
import re
import subprocess

import pytest

from support import KSTACKS, ROOT, kstacks, kstacks_json, seconds, wait_for

COMMANDS = ["record", "now", "report", "explain", "stack", "profile", "offcpu", "check", "install"]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_refuses_nonsense(command):
    assert command in kstacks("--help").stdout
    text = kstacks(command, "--help").stdout
    assert re.search(rf"^Usage: kstacks {command}.*Examples:\n.*kstacks {command}", text, re.S)
    refused = kstacks(command, "--nonsense", status=2)
    assert refused.stdout == "" and "--nonsense" in refused.stderr and refused.stderr.count("\n") == 1


@pytest.mark.parametrize("arguments, complaint", [
    ([], "a command is needed"),
    (["nonsense"], "unknown command"),
    (["record", "--period", "1ms"], "--period"),
    (["record", "--duration", "soon"], "--duration"),
    (["record", "--engine", "magic"], "bpf"),
    (["record", "--log-dir"], "needs a value"),
    (["record", "-c", "/no/such.conf"], "/no/such.conf"),
    (["now", "-p", "0x10"], "not a process id"),
    (["now", "--states", "Q"], "--states"),
    (["now", "-c", "/no/such.conf"], "/no/such.conf"),
    (["check", "extra"], "unexpected argument"),
    (["record", "--log-level", "loud"], "--log-level: 'loud' is not valid; allowed: info or debug"),
    (["now", "--log-level"], "needs a value"),
    (["now", "--json", "-xy"], "unknown option -x "),
    (["now", "--json=yes"], "unknown option --json=yes "),
    (["now", "--c", "x"], "unknown option --c "),
    (["stack", "-i=x"], "'=x' is not a thread id"),
    (["stack", "-p", "1", "2"], "'2' is one argument too many"),
    (["report", "--form", "svg"], "--format takes text, json, folded, html or bundle, not 'svg'"),
    (["profile", "--format=html"], "'html' is not a format: stap, folded or svg"),
    (["offcpu", "--format", "SVG", "-UK"], "give only one of -U and -K"),
])
def test_bad_usage_exits_2_and_says_why(arguments, complaint):
    assert complaint in kstacks(*arguments, status=2).stderr


def test_licenses():
    assert kstacks("--licenses").stdout.startswith((ROOT / "LICENSE").read_text())


def test_version():
    assert re.fullmatch(r"kstacks \d+\.\d+\.\d+\n", kstacks("--version").stdout)


def test_now_shows_a_blocked_task_and_its_culprit(blocked, engine):
    task, other = blocked("--", "--token", "hunter2"), blocked()
    look = kstacks_json("now", "--engine", engine, "-p", task.pid)
    assert (look["engine"], look["host"]) == (engine, os.uname().nodename)
    tasks = {t["tid"]: t for t in look["tasks"]}
    assert other.pid not in tasks and "hunter2" not in str(look)
    mine = tasks[task.pid]
    assert (mine["state"], mine["cause"], mine["user"]) == ("D", "process-wait", "root")
    assert tasks[mine["blocked_by"]["tid"]]["ppid"] == task.pid
    text = kstacks("now", "--engine", engine).stdout
    assert str(task.pid) in text and str(other.pid) in text and "kernel_clone" in text


def test_now_takes_only_the_wanted_states(blocked, spawn, engine):
    task, busy = blocked(), spawn("sh", "-c", "while :; do :; done")
    assert {t["tid"] for t in kstacks_json("now", "--engine", engine, "--states", "D")["tasks"]} & {
        task.pid, busy.pid} == {task.pid}
    wait_for(lambda: {t["tid"] for t in kstacks_json("now", "--engine", engine, "--states", "R")["tasks"]} & {
        task.pid, busy.pid} == {busy.pid}, "the busy task")


def test_now_knows_the_recorders_incident(recorder, blocked, engine, stolen_us):
    recording = recorder(engine)
    task = blocked()
    (incident,) = recording.incidents()
    wait_for(lambda: incident["id"] in kstacks("now", "-c", recording.config).stdout, "the incident's id")
    (mine,) = [t for t in kstacks_json("now", "-c", recording.config)["tasks"] if t["tid"] == task.pid]
    assert abs(seconds(mine["since"]) - seconds(incident["start"])) < 0.2 + stolen_us() / 1e6


def test_now_check_answers_as_a_nagios_plugin(recorder, blocked, tmp_path):
    def answer(status):
        return wait_for(lambda: (done := kstacks("now", "--check", "-c", recording.config, status=None)).returncode
                        == status and done.stdout, f"status {status}")

    assert kstacks("now", "--check", "--log-dir", tmp_path, status=3).stdout.startswith("KSTACKS UNKNOWN - no recorder")
    recording = recorder()
    assert answer(0).startswith("KSTACKS OK - Nothing is stuck. | incidents=0;")
    task = blocked()
    assert re.fullmatch(rf"KSTACKS CRITICAL - .*{recording.incidents()[0]['id']}.* \| incidents=1;.*\n", answer(2))
    task.stdin.close()
    answer(0)
    recording.stop()
    answer(3)


def test_now_refuses_a_missing_process_and_is_quiet_on_a_closed_pipe(blocked):
    assert "no process 99999" in kstacks("now", "-p", 99999, status=1).stderr
    blocked()
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([KSTACKS, "now"], stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_without_root(blocked, as_nobody):
    task = blocked("--", "visible")
    assert "needs root" in kstacks("record", status=1, **as_nobody).stderr
    assert "BPF" in kstacks("now", "--engine", "bpf", status=1, **as_nobody).stderr
    (mine,) = [t for t in kstacks_json("now", **as_nobody)["tasks"] if t["tid"] == task.pid]
    assert mine["cmdline"][-1] == "visible" and "root" in mine["missing"]["kernel_stack"]
    done = kstacks("now", **as_nobody)
    assert "need root" in done.stdout and done.stderr.count("BPF") == 1
    assert "recording needs root" in kstacks("check", status=1, **as_nobody).stdout


def test_report_says_who_may_read_a_file_that_it_cannot_open(as_nobody):
    os.mkdir("/run/closed-logs")
    os.mknod("/run/closed-logs/kstacks.jsonl", 0o600)
    assert kstacks("report", "/run/closed-logs", status=1, **as_nobody).stderr == (
        "kstacks: cannot open /run/closed-logs/kstacks.jsonl: Permission denied; "
        "the logs are for root and the group adm\n")


def test_check_proves_a_capture(engine, tmp_path):
    config = tmp_path / "kstacks.conf"
    config.write_text(f"[sample]\nengine = {engine}\nperiod = 0.5\n")
    out = kstacks("check", "-c", config).stdout
    assert "period = 500ms" in out and f"with the {engine} engine" in out and out.endswith("Ready to record.\n")
    assert re.search(r"kernel stack +yes +\w+\+0x", out) and re.search(r"user stack +yes", out)
    assert re.search(f"short waits +{'yes' if engine == 'bpf' else 'no'} ", out)

    for setting in (f"[log]\ndirectory = {config}/logs", "[incident]\ncommand = /no/such/program now"):
        config.write_text(setting)
        assert re.search(r"(logs|command) +no +/", kstacks("check", "-c", config, status=1).stdout)
    for age in ("30", "6M"):
        config.write_text(f"[log]\nmax_age = {age}\n")
        assert "with its unit" in kstacks("check", "-c", config, status=2).stderr
    config.write_text("[sample]\nperoid = 1\n")
    assert "peroid" in kstacks("check", "-c", config, status=2).stderr


def test_log_level_overrides_the_file(tmp_path):
    config = tmp_path / "kstacks.conf"
    config.write_text("[log]\nlevel = debug\n")
    assert "\nlevel = debug\n" in kstacks("check", "-c", config).stdout
    assert "\nlevel = info\n" in kstacks("check", "--log-level", "info", "-c", config).stdout


@pytest.mark.parametrize("option", ["--l", "--log", "--log-", "--log-d"])
def test_log_dir_keeps_the_abbreviations_that_it_shares_with_log_level(option, tmp_path):
    assert f"\ndirectory = {tmp_path}\n" in kstacks("check", option, tmp_path).stdout
