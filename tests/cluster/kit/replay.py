"""Containers that print a given log at a given rate."""

import shutil
import tempfile
import uuid
from pathlib import Path

from .kube import run
from .node import ROOT, Node


def replay_image(node: Node, log: str) -> str:
    """An image with a shell, in which `/replay -rate LINES_PER_SECOND [-forever] /log` prints this log."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run("env", "CGO_ENABLED=0", "go", "build", "-o", folder / "replay", ROOT / "tests/cluster/replay/main.go")
        (folder / "log").write_text(log)
        busybox = Path(shutil.which("busybox") or "busybox")
        tools = {f"/bin/{tool}": busybox for tool in ("sh", "head", "sleep")}
        files = {"/replay": folder / "replay", "/log": folder / "log", **tools}
        return node.image(f"replay:{uuid.uuid4().hex}", files)
