"""kstacks.service in a guest."""
import contextlib
import json
import shlex
import tempfile
from pathlib import Path

from .guest import BUILD, GuestError, wait_for
from .image import output

SETTINGS_FILE = "/etc/kstacks/kstacks.conf.d/test.conf"
LOG_DIRECTORY = "/var/log/kstacks"
# The defaults, but sooner.
QUICK = {"sample.period": "0.5s", "incident.after": "3s"}


def is_stuck(incident):
    return incident["kind"] == "stuck"


def is_stuck_on_nfs(incident):
    return is_stuck(incident) and incident["cause"] == "nfs"


class Service:
    unit = "kstacks"
    settings_file = SETTINGS_FILE
    default_directory = LOG_DIRECTORY

    def __init__(self, guest):
        self.guest = guest
        self.engine = None
        self.log_directory = self.default_directory
        self._started = "0"

    def configure(self, settings):
        """Takes {"section.key": value}."""
        settings = {"log.directory": self.default_directory, **settings}
        lines = ("[{}]\n{} = {}\n".format(*name.split("."), value) for name, value in settings.items())
        self.guest.write(self.settings_file, "".join(lines))
        self.log_directory = settings["log.directory"]

    def start(self, engine="auto", settings=None):
        self.configure({**QUICK, "sample.engine": engine, **(settings or {})})
        self.engine = engine
        self._started = self.guest.output(f"echo $EPOCHREALTIME; systemctl start {self.unit}")

    def stop(self):
        self.guest.run(f"systemctl stop {self.unit}")

    def reset(self):
        self.guest.run(f"""systemctl stop {self.unit}; systemctl reset-failed
                           rm -rf {self.settings_file} {self.default_directory} /run/kstacks""")

    def property(self, name):
        return self.guest.output(f"systemctl show --value -p {name} {self.unit}")

    def started_before(self, unit):
        """Whether this boot ran the recorder before that unit became active."""
        reached = self.guest.output(f"systemctl show --value -p ActiveEnterTimestampMonotonic {unit}")
        return 0 < int(self.property("ExecMainStartTimestampMonotonic")) < int(reached)

    def log(self, name="kstacks.log"):
        return self.guest.read(f"{self.log_directory}/{name}")

    def journal_text(self, options=""):
        return self.guest.output(f"journalctl -u {self.unit} --all --since @{self._started} {options}")

    def journal(self, match=""):
        """The unit's entries since start(), as dictionaries of their fields."""
        return [json.loads(line) for line in self.journal_text(f"-o json {match}").splitlines()]

    def report(self, options=""):
        """Reads a copy of the logs on the host: polling in the guest would be most of its load."""
        with tempfile.TemporaryDirectory() as copy:
            # A file that is rotated in the meantime fails the copy.
            wait_for(lambda: self._copy_logs(copy), "a copy of the logs")
            return json.loads(output(BUILD / "kstacks", "report", Path(copy, Path(self.log_directory).name), "--json",
                                     *shlex.split(options)))

    def _copy_logs(self, directory):
        with contextlib.suppress(GuestError):
            self.guest.get(self.log_directory, directory)
            return True

    def await_samples(self, count):
        """Waits until the logs hold that many more samples."""
        self._await_log()
        wanted = self.report()["samples"] + count
        wait_for(lambda: self.report()["samples"] >= wanted, f"{count} more samples", interval=0.5)

    def _await_log(self):
        self.guest.wait_until(f"test -s {self.log_directory}/kstacks.jsonl", rescue=True)

    def await_incident(self, condition, what="an incident"):
        """Returns the first incident of the report for which the condition holds."""
        self._await_log()
        return wait_for(lambda: next(filter(condition, self.report()["incidents"]), None), f"{what} ({self.engine})",
                        interval=0.5)


class SecondService(Service):
    """A copy of the installed unit with its own settings and logs, so that both engines can watch one stall."""
    unit = "kstacks-second"
    settings_file = "/etc/kstacks-second/kstacks.conf"
    default_directory = "/var/log/kstacks-second"

    def __init__(self, guest):
        super().__init__(guest)
        guest.run(f"systemctl cat kstacks | sed '/^ExecStart=/s,$, -c {self.settings_file},' "
                  f">/etc/systemd/system/{self.unit}.service; systemctl daemon-reload")
