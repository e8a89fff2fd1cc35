"""Where the chart's resource requests come from: what the kubelet charges the agent's container on a full node."""

import time

import pytest
import yaml

from kit import Scrape, kubectl, pod, shell, wait_until
from kit.release import CHART, Release

CONTAINERS = 100
LINE = 'level=info msg="request served" method=GET path=/api/v1/carts/4711 status=200 duration=12ms user=anonymous'


def charged(node, release):
    """The container's CPU and working set, with the time at which the kubelet read them."""
    scrape = Scrape(kubectl("get", "--raw", f"/api/v1/nodes/{node.name}/proxy/metrics/resource"))
    metrics = ("container_cpu_usage_seconds_total", "container_memory_working_set_bytes")
    return [scrape.series(metric, namespace=release.namespace.name)[0] for metric in metrics]


@pytest.mark.slow
@pytest.mark.usefixtures("agent_image")
@pytest.mark.parametrize("source", ["api", "files"])
def test_the_requests_cover_a_full_node(request, node, namespace, source):
    release = Release.install("privileged", {"source": source, "config": {"scope": {"namespaces": [namespace.name]}}})
    request.addfinalizer(release.uninstall)
    talkers = [shell(f"while sleep 1; do echo '{LINE}'; done", f"app-{n}") for n in range(10)]
    namespace.apply(*(pod(f"pod-{n}", *talkers) for n in range(CONTAINERS // 10)))
    wait_until(lambda: release.scrape().total("crashtail_containers", state="followed") == CONTAINERS, "all", 300)
    time.sleep(20)  # The kubelet's figures lag.

    (start, _), memory = charged(node, release), []
    for _ in range(4):
        time.sleep(30)
        release.scrape()
        end, working_set = charged(node, release)
        memory.append(working_set.value / 2**20)

    millicores = 1000 * (end.value - start.value) / (end.timestamp - start.timestamp)
    print(f"{source}: {millicores:.1f}m of CPU, {max(memory):.1f}Mi of memory")
    requests = yaml.safe_load((CHART / "values.yaml").read_text())["resources"]["requests"]
    assert millicores <= int(requests["cpu"].removesuffix("m"))
    assert max(memory) <= int(requests["memory"].removesuffix("Mi"))
