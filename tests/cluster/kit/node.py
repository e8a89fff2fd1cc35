"""The node that tests/cluster/run started, for tests that need more than its API."""

import json
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .kube import kubectl, run
from .wait import wait_until

ROOT = Path(__file__).resolve().parents[3]
SCRIPT = ROOT / "tests/cluster/node"


@dataclass(frozen=True)
class Node:
    state: Path
    name: str = "node-1"

    @property
    def static_pods(self) -> Path:
        return self.state / "static-pods"

    def bounce(self, component: str) -> None:
        """Kills kube-apiserver, kubelet or containerd, which starts again two seconds later."""
        run(SCRIPT, "bounce", component)

    def wait_ready(self) -> None:
        """Waits for the API server and the kubelet to answer."""
        wait_until(lambda: kubectl("get", "--raw", "/readyz"), "the API server")
        wait_until(lambda: kubectl("get", "--raw", f"/api/v1/nodes/{self.name}/proxy/healthz"), "the kubelet")

    def image(self, tag: str, files: dict[str, Path], **config: Any) -> str:
        """Loads an image of these files, by path in the image, with OCI settings such as Entrypoint."""
        with tempfile.TemporaryDirectory() as root:
            for path, source in files.items():
                target = Path(root + path)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, target)
            run(SCRIPT, "image", tag, root, json.dumps(config)[1:-1])
        return tag
