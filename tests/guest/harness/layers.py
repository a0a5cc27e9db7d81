"""A guest with the functions of layers.bash, and two recorders, one for each engine. Nothing is undone afterwards."""
import json
from pathlib import Path

from .guest import wait_for
from .service import SecondService, Service, is_stuck


class Layers:
    def __init__(self, guest, fstype="ext4"):
        guest.dirty = True
        guest.put({"/run/layers.bash": Path(__file__).with_suffix(".bash")})
        self.guest, self.fstype = guest, fstype
        self.recorders = []

    def run(self, script):
        return self.guest.output(f"shopt -s inherit_errexit; FS={self.fstype}; . /run/layers.bash\n{script}")

    def start(self, settings=None):
        self.recorders = Service(self.guest), SecondService(self.guest)
        for recorder, engine in zip(self.recorders, ("bpf", "proc")):
            recorder.start(engine, settings)
        return self.recorders

    def now(self, options=""):
        return json.loads(self.guest.output(f"kstacks now --json {options}"))

    def check(self):
        return self.guest.run("kstacks now --check", check=False)


def units_of(incident):
    return {task.get("unit") for task in incident["tasks"]}


def stuck_incidents(recorder):
    return [incident for incident in recorder.report()["incidents"] if is_stuck(incident)]


def await_root(recorder, condition, accept=lambda incident: True):
    """The open incident whose root has this condition. If there is none, the error lists those that there are."""
    seen = []

    def find():
        seen[:] = recorder.report()["incidents"]
        return next((i for i in seen if (i["root"] or {}).get("condition") == condition and not i["end"] and accept(i)),
                    None)
    recorder.await_samples(1)
    try:
        return wait_for(find, f"a root that is {condition} ({recorder.engine})", interval=0.5)
    except AssertionError as error:
        raise AssertionError([(i["kind"], i["summary"], units_of(i), i["actor"]) for i in seen]) from error
