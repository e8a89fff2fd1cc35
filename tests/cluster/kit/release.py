"""The agent as users run it: installed from the chart."""

import json
from dataclasses import dataclass
from typing import Any

import yaml

from .kube import Namespace, Object, run
from .metrics import Scrape
from .node import ROOT
from .wait import wait_until

CHART = ROOT / "deploy/chart"
AGENTS = "app.kubernetes.io/name=crashtail"


def render(values: Object, *arguments: str) -> list[Object]:
    text = run("helm", "template", "crashtail", CHART, "--values=-", *arguments, stdin=json.dumps(values))
    return [manifest for manifest in yaml.safe_load_all(text) if manifest]


@dataclass(frozen=True)
class Release:
    """It takes its name from its namespace, so that its ClusterRole is its own."""

    namespace: Namespace

    @classmethod
    def install(cls, security_level: str, values: Object) -> "Release":
        release = cls(Namespace.create("crashtail", {"pod-security.kubernetes.io/enforce": security_level}))
        release.helm("install", str(CHART), "--values=-", stdin=json.dumps(values))
        wait_until(release.scrape, "a ready agent")
        return release

    def uninstall(self) -> None:
        self.helm("uninstall")
        self.namespace.delete()

    def helm(self, verb: str, *arguments: str, stdin: str | None = None) -> str:
        return run("helm", verb, self.namespace.name, *arguments, "--namespace", self.namespace.name, stdin=stdin)

    def pod(self) -> Object | None:
        return next((pod for pod in self.namespace.pods(AGENTS) if "deletionTimestamp" not in pod["metadata"]), None)

    def scrape(self) -> Scrape | None:
        pod = self.pod()
        path = pod and f"/api/v1/namespaces/{self.namespace.name}/pods/{pod['metadata']['name']}:9723/proxy/metrics"
        return Scrape(self.namespace.kubectl("get", "--raw", path)) if path else None

    def log(self) -> str:
        return self.namespace.kubectl("logs", f"--selector={AGENTS}", "--tail=-1")

    def alerts(self, **fields: Any) -> list[Object]:
        alerts = (json.loads(line) for line in self.log().splitlines() if line.startswith("{"))
        return [alert for alert in alerts if fields.items() <= alert.items()]
