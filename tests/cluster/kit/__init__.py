"""What the cluster tests are written with. The fixtures are in conftest.py."""

from .agent import Agent
from .kube import BUSYBOX, Namespace, deployment, kubectl, pod, run, shell
from .metrics import Scrape
from .node import ROOT, Node
from .wait import wait_until

__all__ = [
    "BUSYBOX",
    "ROOT",
    "Agent",
    "Namespace",
    "Node",
    "Scrape",
    "deployment",
    "kubectl",
    "pod",
    "run",
    "shell",
    "wait_until",
]
