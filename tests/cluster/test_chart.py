"""What the chart's values turn into. Nothing here runs an agent."""

import re
import tomllib

import pytest
import yaml

from kit import ROOT, kubectl, run, wait_until
from kit.release import CHART, render

OPERATOR = [f"--api-versions=monitoring.coreos.com/v1/{kind}" for kind in ("PodMonitor", "PrometheusRule")]


def only(kind, manifests):
    (manifest,) = [manifest for manifest in manifests if manifest["kind"] == kind]
    return manifest


def alerts(spec):
    return {rule["alert"]: rule for group in spec["groups"] for rule in group["rules"] if "alert" in rule}


def test_the_chart_installs_this_version_of_the_agent():
    crate = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == crate["version"]


def test_prometheus_finds_the_agents_in_one_way_only():
    plain, operated = render({}), render({}, *OPERATOR)

    assert "prometheus.io/scrape" in only("DaemonSet", plain)["spec"]["template"]["metadata"]["annotations"]
    assert not {"PodMonitor", "PrometheusRule"} & {manifest["kind"] for manifest in plain}
    assert "prometheus.io/scrape" not in only("DaemonSet", operated)["spec"]["template"]["metadata"]["annotations"]
    assert only("PodMonitor", operated)["spec"]["podMetricsEndpoints"][0]["honorLabels"]
    assert only("PrometheusRule", operated)["spec"] == yaml.safe_load((CHART / "rules.yaml").read_text())


def test_the_release_label_is_the_one_that_prometheus_selects(namespace):
    definitions = [
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.monitoring.coreos.com"},
            "spec": {
                "group": "monitoring.coreos.com",
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [
                    {
                        "name": "v1",
                        "served": True,
                        "storage": True,
                        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
                    }
                ],
            },
        }
        for kind, plural in [("Prometheus", "prometheuses"), ("PodMonitor", "podmonitors")]
    ]
    selector = {"podMonitorSelector": {"matchLabels": {"release": "watchtower"}}}
    prometheus = {"apiVersion": "monitoring.coreos.com/v1", "kind": "Prometheus", "metadata": {"name": "main"}}
    # Not `apply`, which would overwrite a real operator's definitions.
    kubectl("create", "-f-", stdin=yaml.safe_dump_all(definitions))
    try:
        manifest = yaml.safe_dump(prometheus | {"spec": selector})
        wait_until(lambda: namespace.kubectl("create", "-f-", stdin=manifest), "the definitions")
        wait_until(lambda: namespace.get("podmonitors"), "the definitions")
        manifests = render({}, "--dry-run=server")
    finally:
        kubectl("delete", "-f-", stdin=yaml.safe_dump_all(definitions))

    assert only("PodMonitor", manifests)["metadata"]["labels"]["release"] == "watchtower"


def test_copied_pod_labels_reach_every_workload_alert(tmp_path):
    """Replays the rules' own tests, with a routing label on every workload's series and alerts."""
    values = {"config": {"metrics": {"podLabels": ["app.kubernetes.io/part-of"]}}}
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(only("PrometheusRule", render(values, *OPERATOR))["spec"]))
    for source in (ROOT / "deploy/tests").glob("*.yaml"):
        text = source.read_text().replace("../chart/rules.yaml", "rules.yaml")
        text = text.replace(",workload=", ',app_kubernetes_io_part_of="till",workload=')
        (tmp_path / f"test-{source.name}").write_text(
            text.replace(" workload:", " app_kubernetes_io_part_of: till, workload:")
        )

    run("promtool", "test", "rules", *tmp_path.glob("test-*"))


def test_alerts_can_be_labelled_linked_and_left_out():
    rules = {"disabled": ["CrashtailErrorSurge"], "alertLabels": {"env": "prod"}, "runbookUrl": "https://example.com/r"}
    values = {"prometheus": {"rules": rules}, "grafana": {"url": "https://example.com/grafana/"}}
    rendered = alerts(only("PrometheusRule", render(values, *OPERATOR))["spec"])
    loop = rendered["CrashtailRestartLoop"]

    assert "CrashtailErrorSurge" not in rendered
    assert loop["labels"].items() >= {"env": "prod", "severity": "critical", "summary": ""}.items()
    assert loop["annotations"]["runbook_url"] == "https://example.com/r#crashtailrestartloop"
    assert loop["annotations"]["dashboard_url"].startswith("https://example.com/grafana/d/crashtail-workload?")


def test_every_alert_has_a_runbook_and_a_rule_test():
    names = set(alerts(yaml.safe_load((CHART / "rules.yaml").read_text())))
    tests = "".join(path.read_text() for path in (ROOT / "deploy/tests").glob("*.yaml"))

    assert set(re.findall(r"(?m)^## (Crashtail\w+)$", (ROOT / "docs/runbooks.md").read_text())) == names
    assert set(re.findall(r"(?m)^ +alertname: (\w+)$", tests)) == names


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"source": "file"}, "source"),
        ({"config": {"scope": {"namespace": ["shop"]}}}, "namespace"),
        ({"config": {"metrics": {"podLabels": ["team", "severity"]}}}, "own label named severity"),
        ({"prometheus": {"podmonitor": {"enabled": True}}}, "podmonitor"),
        ({"prometheus": {"rules": {"disabled": ["ErrorSurge"]}}}, "no such alert: ErrorSurge"),
    ],
)
def test_a_mistyped_value_is_refused_by_name(values, complaint):
    with pytest.raises(ChildProcessError, match=complaint):
        render(values, *OPERATOR)


def test_the_api_server_accepts_every_option(namespace):
    values = {
        "image": {"registry": "registry.example.com", "tag": 20270105, "digest": "sha256:" + "0" * 64},
        "imagePullSecrets": [{"name": "pull"}],
        "listenHost": "[::]",
        "networkPolicy": {"enabled": True},
        "priorityClassName": "system-node-critical",
        "prometheus": {"rules": {"configMap": True}},
        "podLabels": {"app.kubernetes.io/name": "other", "team": "platform"},
        "podAnnotations": {"a": "b"},
        "env": {"NO_COLOR": 1},
    }
    manifests = render(values, "--namespace", namespace.name)
    namespace.kubectl("apply", "--dry-run=server", "-f-", stdin=yaml.safe_dump_all(manifests))

    template = only("DaemonSet", manifests)["spec"]["template"]
    assert template["metadata"]["labels"].items() >= {"app.kubernetes.io/name": "crashtail", "team": "platform"}.items()
    assert template["spec"]["containers"][0]["image"].startswith("registry.example.com/crashtail:20270105@sha256:")
