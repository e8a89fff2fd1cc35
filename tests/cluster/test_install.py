"""The agent as a DaemonSet pod under its own service account, and a real program that panics."""

import pytest

from kit import ROOT, Namespace, deployment, kubectl, pod, run, shell, wait_until
from kit.release import Release

pytestmark = pytest.mark.usefixtures("agent_image")


def assert_explains_a_panic(release, namespace, shop_image):
    namespace.apply(deployment("shop", {"name": "app", "image": shop_image, "args": ["buggy"]}))

    crash, *_ = wait_until(lambda: release.alerts(type="crash", namespace=namespace.name, workload="shop"), "the crash")

    assert (crash["workload_type"], crash["cause"], crash["runtime"]) == ("deployment", "panic", "go")
    assert "assignment to entry in nil map" in crash["summary"]
    assert crash["culprit"].endswith("(*Cart).Add (main.go:13)")
    scrape = release.scrape()
    assert scrape.series("crashtail_last_seen_timestamp_seconds", workload="shop", fingerprint=crash["fingerprint"])
    assert scrape.total("crashtail_api_errors_total", operation="owner") == 0
    assert scrape.total("crashtail_log_lines_total") > 0
    run("promtool", "check", "metrics", stdin=scrape.text)


def test_the_manifest_runs_under_the_restricted_level(namespace, shop_image):
    kubectl("apply", "-k", ROOT / "deploy")
    try:
        release = Release(Namespace("crashtail"))
        wait_until(release.scrape, "a ready agent")
        assert_explains_a_panic(release, namespace, shop_image)
    finally:
        kubectl("delete", "-k", ROOT / "deploy", "--wait=false")


def test_the_files_source_needs_neither_root_nor_pods_log(request, namespace, shop_image):
    # Helm reads numbers as floats, and the agent would refuse 1e+07.
    config = {"scope": {"namespaces": [namespace.name]}, "metrics": {"maxSeries": 10_000_000}}
    release = Release.install("privileged", {"source": "files", "config": config})
    request.addfinalizer(release.uninstall)
    outside = Namespace.create("test")
    request.addfinalizer(outside.delete)
    outside.apply(pod("out-of-scope", shell("exit 1")))
    wait_until(lambda: outside.pods()[0]["status"].get("containerStatuses", [{}])[0].get("restartCount"), "a restart")

    assert_explains_a_panic(release, namespace, shop_image)

    assert not release.alerts(namespace=outside.name)
    spec = release.pod()["spec"]
    assert spec["securityContext"].items() >= {"runAsNonRoot": True, "runAsGroup": 0}.items()
    account = f"system:serviceaccount:{release.namespace.name}:{spec['serviceAccountName']}"
    with pytest.raises(ChildProcessError, match="exit 1\nno"):
        kubectl("auth", "can-i", "get", "pods", "--subresource=log", "--as", account)
