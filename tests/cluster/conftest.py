import os
import re
from pathlib import Path

import pytest

from kit import ROOT, Agent, Namespace, Node, kubectl, run


def own_node():
    """The node, if this process runs on one that tests/cluster/node started."""
    state = os.environ.get("CRASHTAIL_NODE_STATE")
    return Node(Path(state)) if state and Path("/proc/1/cwd").resolve() == Path(state) else None


@pytest.fixture(scope="session", autouse=True)
def cluster(tmp_path_factory):
    """The tests crash pods and grant roles, so they never fall back on the current context."""
    if own_node():
        return
    context = os.environ.get("CRASHTAIL_TEST_CONTEXT")
    if not context:
        pytest.exit("use tests/cluster/run, or name a disposable cluster in CRASHTAIL_TEST_CONTEXT", returncode=2)
    kubeconfig = tmp_path_factory.mktemp("cluster") / "kubeconfig"
    kubeconfig.write_text(kubectl("config", "view", "--minify", "--flatten", "--context", context))
    os.environ["KUBECONFIG"] = str(kubeconfig)


@pytest.fixture(scope="session")
def node():
    return own_node() or pytest.skip("needs the node itself")


@pytest.fixture(scope="session")
def binary():
    return Path(os.environ["CRASHTAIL_BINARY"])


@pytest.fixture(scope="session")
def agent_image(node, binary):
    """Under the chart's default name: the binary, and the libraries that the Dockerfile's base would bring."""
    libraries = {path: Path(path) for path in re.findall(r"/\S+", run("ldd", binary))}
    version = run(binary, "--version").split()[1]
    return node.image(f"crashtail:{version}", {"/crashtail": binary, **libraries}, Entrypoint=["/crashtail"])


@pytest.fixture(scope="session")
def shop_image(node, tmp_path_factory):
    program = tmp_path_factory.mktemp("shop") / "shop"
    run("env", "CGO_ENABLED=0", "go", "build", "-trimpath", "-o", program, ROOT / "tests/cluster/shop/main.go")
    return node.image("shop:1.4.2", {"/shop": program}, Entrypoint=["/shop"])


@pytest.fixture
def namespace():
    namespace = Namespace.create("test")
    yield namespace
    namespace.delete()


@pytest.fixture
def start_agent(binary, tmp_path_factory):
    """start_agent(*arguments, config={...}) returns a ready Agent. It sees other tests' namespaces too."""
    agents = []

    def start(*arguments, config=None, wait=True):
        scope = ["--node", node.name] if (node := own_node()) else []
        agents.append(Agent(binary, tmp_path_factory.mktemp("agent"), [*scope, *arguments], config))
        agents[-1].start(wait)
        return agents[-1]

    yield start
    for agent in agents:
        agent.kill()
        print(agent.stderr)  # pytest shows this when the test fails.
