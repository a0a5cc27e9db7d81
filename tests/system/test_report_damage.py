"""kstacks report, on files that are damaged, past its limits, or from an earlier release."""
import json
import os
import pathlib
import subprocess

import pytest

from recording import BACKUP, Recording, compress, moment
from reports import gaps, ids, report
from support import KSTACKS, ROOT, kstacks, wait_for

NOT_A_RECORDING = "not a recording of kstacks, or all of it is damaged"
WITH_PARITY, = (ROOT / "tests/recordings/format-1-parity").iterdir()


@pytest.mark.parametrize("damage", [
    lambda line: line[:30],
    lambda line: line[:30] + "\0" * 5000,
    lambda line: "not json\n",
    lambda line: line.replace('"seq"', '"sex"'),
    lambda line: "x" * (5 << 20) + "\n",
    lambda line: line[:-2] + ',"x":' + "[" * 100000 + "]" * 100000 + "}\n",
], ids=["torn", "nuls", "text", "key", "long", "deep"])
def test_damage_costs_only_the_damaged_record(recording, damage):
    recording.wait(40)
    recording.lines[6] = damage(recording.lines[6])
    done = kstacks("report", recording.save(), "--json")
    assert json.loads(done.stdout)["samples"] == 19
    assert gaps(recording.directory) == [(moment(8), moment(12), "damaged records")]
    assert "kstacks.jsonl: skipped" in done.stderr


def test_raised_number_hides_nothing(recording):
    recording.wait(40)
    recording.lines[6] = recording.lines[6].replace('"seq":7', '"seq":7000')
    assert report(recording.save())["samples"] == 20


def test_unfinished_last_line_is_no_damage(recording):
    recording.wait(40)
    recording.lines[-1] = recording.lines[-1][:40]
    found = report(recording.save())
    assert (found["samples"], found["gaps"], found["problems"]) == (19, [], [])


def test_damaged_frame_costs_only_that_frame(recording):
    recording.wait(398)
    path = recording.rotate(frame_lines=50)
    data = bytearray(path.read_bytes())
    data[len(data) * 3 // 8] ^= 0x55
    path.write_bytes(data)
    assert report(recording.save())["samples"] == 149
    assert gaps(recording.directory) == [(moment(96), moment(198), "damaged records")]


@pytest.mark.parametrize("ruin", [lambda data: b"", lambda data: bytes(len(data)), lambda data: data[:12]],
                         ids=["emptied", "zeroed", "cut"])
def test_oldest_file_that_is_lost_is_a_gap(recording, ruin):
    recording.wait(20)
    path = recording.rotate()
    recording.wait(10)
    path.write_bytes(ruin(path.read_bytes()))
    found = report(recording.save())
    assert found["samples"] == 5 and found["problems"] == [f"{path}: {NOT_A_RECORDING}"]
    assert gaps(recording.directory) == [(moment(0), moment(20), "damaged records")]
    assert NOT_A_RECORDING in kstacks("report", path, status=1).stderr


def test_oldest_file_that_expires_during_the_report_is_no_damage(recording, spawn, tmp_path):
    recording.wait(20)
    oldest = recording.rotate()
    recording.wait(10)
    os.mkfifo(pause := tmp_path / "pause")
    process = spawn(KSTACKS, "report", "--json", recording.save(), pause)
    wait_for(lambda: "fifo_open" in pathlib.Path(f"/proc/{process.pid}/stack").read_text(), "the listing to be done")
    oldest.unlink()
    pause.write_bytes(b"")
    found = json.load(process.stdout)
    assert (found["samples"], found["gaps"], found["problems"]) == (5, [], [])


@pytest.mark.parametrize("content, message", [
    (lambda: compress(b"\0" * (200 << 20)), "past the limit"),
    (lambda: b"\n" * (2 << 20), "without a record"),
    (lambda: b"hello\n", NOT_A_RECORDING),
    (lambda: bytes(5000), NOT_A_RECORDING),
    (lambda: b'{"run":"00000001","seq":1,"type":"checkpoint","time":"2030-01-01T00:00:00Z","format":2}\n', "later"),
], ids=["bomb", "empty-lines", "text", "nuls", "later-format"])
def test_refuses_one_file_and_reads_the_rest(day, content, message):
    path = day / "other.jsonl.zst"
    path.write_bytes(content())
    assert message in kstacks("report", path, status=1).stderr
    assert ids(day) == ["7f3a9c", "7fb001"]


def test_zstd_window_past_the_limit_is_named(recording):
    recording.wait(40)
    first, rest = "".join(recording.lines[:11]).encode(), "".join(recording.lines[11:]).encode()
    path = recording.directory / "packed.jsonl.zst"
    path.write_bytes(compress(first + rest, options=["--long=25"]))
    assert report(path)["samples"] == 20

    path.write_bytes(compress(first + rest, options=["--long=27"]))
    said = kstacks("report", path, status=1).stderr
    assert "1 frame past the limit of 32 MiB for a zstd window" in said and "damaged" not in said

    path.write_bytes(compress(first, options=["--long=26"]) + compress(rest))
    found = report(path)
    assert found["samples"] == 10 and ["zstd window" in problem for problem in found["problems"]] == [True]


def test_redaction_hides_the_whole_name_of_a_damaged_file(recording, tmp_path):
    recording.wait(4)
    damaged = tmp_path / "ticket 7: acmecorp"
    damaged.write_text("junk\n")
    problems = report(recording.save(), damaged, "--redact")["problems"]
    assert problems == ["a file: not a recording of kstacks, or all of it is damaged"]


def test_unknown_records_and_keys_are_passed_over(recording):
    recording.wait(4)
    recording.write("weather", rain=True)
    recording.write("sample", threads=1, colour="blue", causes={"gremlins": 1})
    found = report(recording.save())
    assert (found["samples"], found["gaps"], found["problems"]) == (3, [], [])


def test_format_1_stays_readable():
    """The recorder wrote these files in the guest. Never change them, or what they are found to say."""
    found = report(ROOT / "tests/recordings/format-1/nfs")
    assert (found["samples"], found["problems"], found["gaps"]) == (56, [], [])
    incident, = found["incidents"]
    assert {"id": "238bd7b7c9", "host": "db1", "cause": "nfs", "kind": "stuck", "peak_tasks": 27,
            "outcome": "recovered"}.items() <= incident.items()
    assert (incident["start"][:19], incident["end"][:19]) == ("2026-12-25T12:02:22", "2026-12-25T12:03:40")
    assert incident["resource"].items() >= BACKUP.items() and len(incident["evidence"]) == 2
    culprit = incident["culprit"]
    assert (culprit["cmdline"], culprit["unit"]) == (["mkdir", "/mnt/backup/2026"], "backup.service")
    assert culprit["kernel_stack"][0] == "rpc_wait_bit_killable+0xd/0x70 [sunrpc]"
    assert culprit["waited_us"] // 10**6 == 72 and len(incident["tasks"]) == 27
    edge = {"tid": 499, "certainty": "owner", "kind": "rwsem"}
    assert sum(t.get("blocked_by") == edge for t in incident["tasks"]) == 5
    brief, = report(*(ROOT / "tests/recordings/format-1/nfs").glob("incidents*"))["incidents"]
    assert [brief[key] for key in ("id", "start", "end")] == [incident[key] for key in ("id", "start", "end")]


def test_format_1_with_a_reset_a_gap_and_user_stacks():
    """As above."""
    found = report(ROOT / "tests/recordings/format-1")
    assert (found["samples"], found["problems"]) == (56 + 33 + 45, [])
    _, disk, vfork = found["incidents"]
    assert (disk["cause"], disk["end"], disk["outcome"], disk["peak_tasks"]) == ("fs-journal", None, "rebooted", 7)
    assert [gap["reason"] for gap in found["gaps"]] == [
        "the machine went down with no orderly stop", "samples were late: the recorder did not get to run"]
    parent = vfork["tasks"][0]
    assert parent["cmdline"] == ["/run/app/blocked", "café", "a\x1bb\\xff", "--password=***"]
    assert parent["user_stack"][:4] == ["vfork", "wait_for_child", "main", "libc.so.6+0x2724a"]
    assert parent["user_stack_detail"]["frames"][0].items() >= {
        "module": "/usr/lib/x86_64-linux-gnu/libc.so.6", "offset": "0xd3af8",
        "build_id": "f87f3a7b85ecfce76226e7540bdc6dff59f799d7"}.items()
    assert (vfork["culprit"]["tid"], vfork["culprit"]["state"]) == (495, "S")


def report_of_pipe(data):
    done = subprocess.run([KSTACKS, "report", "--json", "-"], input=data, capture_output=True, check=True)
    assert bool(done.stderr) == bool(json.loads(done.stdout)["problems"])
    return json.loads(done.stdout)


def summary(found):
    return found["samples"], found["problems"], found["gaps"], [incident["id"] for incident in found["incidents"]]


def parity_start(data):
    return int.from_bytes(data[-16:-8], "little")


def flipped(data, start, size=1):
    return data[:start] + bytes(byte ^ 0x55 for byte in data[start:start + size]) + data[start + size:]


def test_format_1_with_parity_reads_whole(tmp_path):
    """As above."""
    data = WITH_PARITY.read_bytes()
    (joined := tmp_path / "joined.jsonl.zst").write_bytes(data * 3)
    for found in report(WITH_PARITY), report_of_pipe(data), report(joined), report_of_pipe(data * 3):
        assert summary(found) == (2033, [], [], ["4a634adc19"])


@pytest.mark.parametrize("offset", [0, 4, 7, 100], ids=["magic", "size-low", "size-high", "content"])
def test_damage_to_parity_alone_costs_nothing(tmp_path, offset):
    data = WITH_PARITY.read_bytes()
    data = flipped(data, parity_start(data) + offset)
    (path := tmp_path / WITH_PARITY.name).write_bytes(data)
    assert summary(report(path)) == (2033, [], [], ["4a634adc19"])

    later = Recording(tmp_path / "later", now=400 * 86400)
    later.wait(40)
    rest = later.rotate(frame_lines=11).read_bytes()
    found = report_of_pipe(data + rest)
    assert (found["samples"], found["problems"]) == (2033 + 20, [])

    found = report_of_pipe(data + flipped(rest, 0))
    assert found["samples"] == 2033 + 10 and "skipped damaged records in 1 place" in found["problems"][0]
    assert [gap["reason"] for gap in found["gaps"]] == ["damaged records"]


@pytest.mark.parametrize("with_parity", [True, False])
def test_any_bad_block_is_a_warning_and_a_gap(tmp_path, with_parity):
    data = WITH_PARITY.read_bytes()
    end = parity_start(data)
    path = tmp_path / WITH_PARITY.name
    for start in range(0, end, 4096):
        path.write_bytes(flipped(data if with_parity else data[:end], start, 4096))
        found = report(path)
        assert 0 < found["samples"] < 2033
        assert found["problems"] == [f"{path}: skipped damaged records in 1 place"]
        gap, = found["gaps"]
        assert gap["reason"].startswith("damaged records")


def test_file_that_is_cut_between_two_frames_is_a_gap(recording):
    recording.wait(40)
    first_frame = compress("".join(recording.lines[:11]).encode())
    recording.rotate().write_bytes(first_frame)
    recording.wait(10)
    assert gaps(recording.save()) == [(moment(18), moment(40), "records are missing")]


def test_recorded_layers_stay_readable():
    pool, nfs = report(ROOT / "tests/recordings/layers")["incidents"]
    assert [node["name"] for node in pool["path"]] == ["dd[583]", "/srv/scratch", "vg-scratch", "vg-pool"]
    assert {"unit": "restore.service", "action": "filled", "share": 99}.items() <= pool["actor"].items()
    assert (nfs["root"]["name"], nfs["root"]["condition"], nfs["actor"]) == ("nas1", "unreachable", None)
    redacted = kstacks("report", ROOT / "tests/recordings/layers", "--json", "--redact").stdout
    assert [name for name in ("vg-", "vg/", "scratch", "nas1", "vm.img", "/dump") if name in redacted] == []
