"""An account of deaths that owes nothing to the agent."""

import json
import subprocess
import threading
import time
from dataclasses import dataclass

from .kube import Namespace, Object


@dataclass(frozen=True)
class Death:
    pod: str
    container: str
    reason: str
    seen: float


class Witness:
    """Watches a namespace's pods while it is entered, and keeps their deaths by container ID."""

    def __init__(self, namespace: Namespace) -> None:
        self._path = f"/api/v1/namespaces/{namespace.name}/pods?watch=1&timeoutSeconds=10"
        self._deaths: dict[str, Death] = {}
        self._done = threading.Event()

    def __enter__(self) -> "Witness":
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()

    def deaths(self) -> dict[str, Death]:
        return self._deaths.copy()

    def _watch(self) -> None:
        while not self._done.wait(0.05):
            command = ["kubectl", "get", "--raw", self._path]
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as watch:
                for line in watch.stdout or []:
                    if line.endswith("\n") and (pod := json.loads(line)["object"])["kind"] == "Pod":
                        self._note(pod["metadata"]["name"], pod["status"])

    def _note(self, pod: str, status: Object) -> None:
        for container in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
            for end in (container.get(field, {}).get("terminated", {}) for field in ("state", "lastState")):
                if end.get("containerID"):
                    death = Death(pod, container["name"], end.get("reason", ""), time.time())
                    self._deaths.setdefault(end["containerID"], death)
