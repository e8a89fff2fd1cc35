"""The harness itself: the fault tests prove nothing unless a bounce really takes a component down."""

import pytest

from kit import kubectl, pod, shell, wait_until


def test_a_bounced_kubelet_goes_away_and_serves_the_same_log_again(node, namespace):
    namespace.apply(pod("hello", shell("echo hello; sleep inf")))
    wait_until(lambda: namespace.kubectl("logs", "hello") == "hello\n", "the pod's log")

    def kubelet_start():
        metrics = kubectl("get", "--raw", f"/api/v1/nodes/{node.name}/proxy/metrics")
        return next(line for line in metrics.splitlines() if line.startswith("process_start_time_seconds"))

    before = kubelet_start()
    node.bounce("kubelet")
    node.wait_ready()

    assert kubelet_start() != before
    wait_until(lambda: namespace.kubectl("logs", "hello") == "hello\n", "the pod's log")


def test_bouncing_an_unknown_component_is_an_error(node):
    with pytest.raises(ChildProcessError, match="sleep is not running"):
        node.bounce("sleep")
