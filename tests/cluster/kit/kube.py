"""kubectl, and short ways to write workloads."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Object = dict[str, Any]

BUSYBOX = "busybox:1.35"


def run(*command: str | Path, stdin: str | None = None) -> str:
    """Returns the command's output, or raises ChildProcessError (an OSError) with its complaint."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=600)
    if done.returncode != 0:
        raise ChildProcessError(f"{' '.join(map(str, command))}: exit {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


def kubectl(*arguments: str | Path, stdin: str | None = None) -> str:
    return run("kubectl", *arguments, stdin=stdin)


@dataclass(frozen=True)
class Namespace:
    name: str

    @classmethod
    def create(cls, prefix: str, labels: dict[str, str] | None = None) -> "Namespace":
        metadata = {"generateName": f"{prefix}-", "labels": labels or {}}
        manifest = json.dumps({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        namespace = cls(kubectl("create", "-f-", "-o=jsonpath={.metadata.name}", stdin=manifest))
        # Pods are refused until their service account exists.
        namespace.kubectl("wait", "--for=create", "serviceaccount/default", "--timeout=120s")
        return namespace

    def kubectl(self, *arguments: str | Path, stdin: str | None = None) -> str:
        return kubectl("--namespace", self.name, *arguments, stdin=stdin)

    def apply(self, *manifests: Object | str | Path) -> None:
        """Applies objects, YAML texts and YAML files."""
        texts = (
            m.read_text() if isinstance(m, Path) else m if isinstance(m, str) else json.dumps(m) for m in manifests
        )
        self.kubectl("apply", "-f-", stdin="".join(f"---\n{text}\n" for text in texts))

    def get(self, *arguments: str) -> Any:
        return json.loads(self.kubectl("get", *arguments, "-o=json"))

    def pods(self, selector: str = "") -> list[Object]:
        return list(self.get("pods", f"--selector={selector}")["items"])

    def delete(self) -> None:
        """Stops the pods now, so that they do not load the next test, and leaves the rest to the cluster."""
        kubectl("delete", "namespace", self.name, "--wait=false")
        workloads = "cronjobs,jobs,deployments,replicasets,statefulsets,daemonsets,pods"
        self.kubectl("delete", workloads, "--all", "--now", "--wait=false", "--ignore-not-found")


def shell(script: str, name: str = "app", **fields: Any) -> Object:
    """A container that runs a shell script."""
    return {"name": name, "image": BUSYBOX, "command": ["sh", "-c", script], **fields}


def pod(name: str, *containers: Object, metadata: Object | None = None, **spec: Any) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}, **(metadata or {})},
        "spec": {"containers": containers, "terminationGracePeriodSeconds": 1, **spec},
    }


def deployment(name: str, *containers: Object, replicas: int = 1, labels: Object | None = None, **spec: Any) -> Object:
    template = {"metadata": {"labels": {"app": name, **(labels or {})}}, "spec": pod(name, *containers, **spec)["spec"]}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template},
    }
