"""`record` and `now` run one tracker: they agree, and at the debug level it says why."""
import re
import signal

from support import kstacks, kstacks_json, wait_for


def facts_of(incident):
    return {fact["name"]: fact for fact in incident["evidence"][0]["facts"]}


def whole_diagnosis(*arguments):
    """On a starved machine `now` may reach its deadline first."""
    def attempt():
        found = kstacks_json("now", *arguments)
        return "in time" not in str(found) and found
    return wait_for(attempt, "a whole diagnosis")


def test_now_gives_the_recorders_verdict_and_evidence(recorder, blocked, engine):
    recording = recorder(engine)
    task = blocked(threads=3)
    recorded = wait_for(lambda: (i := recording.incidents()[0])["peak_tasks"] == 3 and i["evidence"] and i, "evidence")

    def with_id():
        (found,) = whole_diagnosis("-c", recording.config, "-p", task.pid)["incidents"]
        return "id" in found and found
    live = wait_for(with_id, "the incident's id")
    for key in "id", "kind", "cause", "summary", "blocked_tasks", "resource":
        assert live[key] == recorded[key], key
    for incident in live, recorded:
        load = facts_of(incident)["load"]
        assert load["text"] == "{1m:.2f} {5m:.2f} {15m:.2f}".format(**load["values"])
        assert facts_of(incident)["memory"]["values"]["available_kib"] > 0


def test_now_follows_the_ignore_rules_and_says_so(blocked, engine, tmp_path):
    config = tmp_path / "kstacks.conf"
    config.write_text("[ignore]\nnames = backup-*\n")
    ignored = blocked("-n", "backup-7")
    options = "-c", config, "--engine", engine, "-p", ignored.pid
    found = whole_diagnosis(*options)
    assert found["incidents"] == [] and ignored.pid in [task["tid"] for task in found["tasks"]]
    assert found["notes"] == ["1 blocked task raises no incident, by the rules of [ignore] in the configuration."]
    text = kstacks("now", *options).stdout
    assert "No incident." in text and "No task is blocked" not in text and "kernel_clone" in text

    other = blocked()
    (incident,) = whole_diagnosis("-c", config, "--engine", engine, "--states", "D")["incidents"]
    assert other.pid in incident["tids"] and "id" not in incident


def test_each_missing_reason_has_a_code(blocked, as_nobody):
    task = blocked()
    (mine,) = [t for t in kstacks_json("now", "-p", task.pid, **as_nobody)["tasks"] if t["tid"] == task.pid]
    assert mine["missing_codes"].keys() == mine["missing"].keys()
    assert mine["missing_codes"]["kernel_stack"] == "denied"


def test_the_debug_level_says_why(recorder, blocked):
    recording = recorder()
    quiet = blocked()
    recording.incidents()
    quiet.stdin.close()
    recording.incidents(closed=True)
    assert "was joined" not in recording.errors.read_text()

    recording.configure("[log]\nlevel = debug\n")
    recording.process.send_signal(signal.SIGHUP)
    wait_for(lambda: recording.records("checkpoint", text="reload"), "the reload")
    first = blocked()
    name = recording.incidents(2)[1]["id"]
    second = blocked()
    wait_for(lambda: recording.incidents(2)[1]["peak_tasks"] == 2, "the second task")
    first.stdin.close()
    second.stdin.close()
    recording.incidents(2, closed=True)
    recording.stop()
    said = recording.errors.read_text()
    for line in (rf"opened as stuck: one wait has passed incident.after \(500ms\); blocked\[{first.pid}\] \(process-",
                 rf"was joined by 1 task: .*; blocked\[{second.pid}\] \(process-wait, .*vfork edge to \d+\)",
                 "closed: its stuck tasks have moved on"):
        assert re.search(rf"^kstacks: incident {name} {line}", said, re.M), said


def test_a_lock_on_a_healthy_filesystem_costs_now_no_user_stack(locks, tmp_path):
    config = tmp_path / "kstacks.conf"
    config.write_text("[incident]\nafter = 100ms\n")
    holder, _ = locks("mutex", 2, tmp_path)

    def stuck():
        found = whole_diagnosis("-c", config, "--engine", "bpf", "--states", "D", "--user-stacks")
        return [i for i in found["incidents"] if i["kind"] == "stuck" and holder in i["tids"]]
    (incident,) = wait_for(stuck, "the lock to be stuck")
    culprit = incident["culprit"]
    assert "main" in culprit["user_stack"]
    assert (culprit["tid"], culprit["state"], culprit["cause"]) == (holder, "S", "process-wait")
