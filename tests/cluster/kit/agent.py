"""The agent as a process beside the tests, with the tests' own credentials."""

import json
import signal
import subprocess
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import yaml

from .kube import Object
from .metrics import Scrape, free_address, http_get
from .wait import wait_until


class Agent:
    """Its alerts and its standard error add up across restarts."""

    def __init__(self, binary: Path, folder: Path, arguments: Sequence[str], config: Object | None) -> None:
        self.address = free_address()
        self._command = [str(binary), "agent", "--listen", self.address, *arguments]
        if config is not None:
            (folder / "config.yaml").write_text(yaml.safe_dump(config))
            self._command += ["--config", str(folder / "config.yaml")]
        self._stderr = folder / "stderr"
        self._lines: list[tuple[float, str]] = []

    def start(self, wait: bool = True) -> None:
        with self._stderr.open("a") as stderr:
            self._process = subprocess.Popen(self._command, stdout=subprocess.PIPE, stderr=stderr, text=True)
        self._reader = threading.Thread(target=self._read, args=[self._process.stdout], daemon=True)
        self._reader.start()
        if wait:
            wait_until(self._ready, "the agent's first sync", interval=0.05)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Returns the exit code."""
        self._process.send_signal(how)
        code = self._process.wait(60)
        self._reader.join()
        return code

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def restart(self) -> None:
        self.kill()
        self.start()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def stderr(self) -> str:
        return self._stderr.read_text()

    def get(self, path: str) -> str:
        return http_get(f"http://{self.address}{path}")

    def scrape(self) -> Scrape:
        return Scrape(self.get("/metrics"))

    def alerts(self, **fields: Any) -> list[Object]:
        """The alerts so far that have all these fields, each with `heard`: the Unix time it arrived."""
        alerts = (json.loads(line) | {"heard": heard} for heard, line in self._lines.copy())
        return [alert for alert in alerts if fields.items() <= alert.items()]

    def wait_for(self, count: int = 1, timeout: float = 120, **fields: Any) -> list[Object]:
        """Waits for at least `count` alerts with these fields, and returns all there are."""
        wait_until(lambda: len(self.alerts(**fields)) >= count, f"{count} alerts with {fields}", timeout)
        return self.alerts(**fields)

    def _ready(self) -> bool:
        assert self._process.poll() is None, f"the agent ended: {self.stderr}"
        self.get("/readyz")
        return True

    def _read(self, stdout: Iterable[str]) -> None:
        for line in stdout:
            self._lines.append((time.time(), line))
