"""From `helm install` to the webhook and the dashboards, through a real Prometheus and Alertmanager.

The tests share one installation and one incident, because each takes most of a minute to set up.
"""

import json
import re
import time
from string import Template

import pytest

from kit import BUSYBOX, ROOT, Namespace, deployment, pod, shell, wait_until
from kit.monitoring import GROUP_WAIT, SCRAPE_INTERVAL, monitoring
from kit.release import AGENTS, Release

DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted((ROOT / "dashboards").glob("*.json"))}
RECOVERED = r"2027/01/04 10:00:00 http: panic serving 192.0.2.9:41: boom\ngoroutine 9 [running]:\nmain.handle()\n\t/app/main.go:5 +0x1\n"  # noqa: E501


def module_namespace(request):
    namespace = Namespace.create("test")
    request.addfinalizer(namespace.delete)
    return namespace


def wait_for_crash(release, namespace, workload):
    labels = {"namespace": namespace.name, "workload": workload}
    wait_until(lambda: release.scrape().series("crashtail_crashes_total", **labels), f"the crash of {workload}")


@pytest.fixture(scope="module")
def release(agent_image):
    values = {"config": {"metrics": {"podLabels": ["team"]}}, "prometheus": {"rules": {"configMap": True}}}
    release = Release.install("restricted", values)
    yield release
    print(release.log())
    release.uninstall()


@pytest.fixture(scope="module")
def early(request, release):
    """Trouble that starts before Prometheus does: one lone crash, and a workload with every ailment."""
    namespace = module_namespace(request)
    grumbles = f"""while sleep 2; do printf '{RECOVERED}'; echo '{{"level":"error","msg":"db is slow"}}'; done"""
    namespace.apply(
        pod("once", shell("exit 3"), restartPolicy="Never"),
        deployment("ailing", shell("exit 3"), shell(grumbles, "grumbler")),
    )
    wait_for_crash(release, namespace, "once")
    return namespace


@pytest.fixture(scope="module")
def stack(release, early, tmp_path_factory):
    rules = release.namespace.get(f"configmap/{release.namespace.name}-rules")["data"]["crashtail.yaml"]
    with monitoring(tmp_path_factory.mktemp("monitoring"), rules) as stack:
        yield stack


def roll_out(namespace, image, argument):
    container = {"name": "app", "image": image, "args": [argument]}
    manifest = deployment("checkout", container, replicas=3, labels={"team": "payments"})
    manifest["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 3, "maxUnavailable": 3}}
    namespace.apply(manifest)


@pytest.fixture(scope="module")
def incident(request, shop_image, stack):
    """A good release, then a bad one. Gives the namespace, and when pod status first showed a death."""
    namespace = module_namespace(request)
    roll_out(namespace, shop_image, "good")
    namespace.kubectl("rollout", "status", "deployment/checkout", "--timeout=120s")
    stack.wait_for_scrapes(2)
    roll_out(namespace, shop_image, "buggy")

    def died():
        buggy = [pod for pod in namespace.pods() if pod["spec"]["containers"][0]["args"] == ["buggy"]]
        return '"terminated"' in json.dumps([pod["status"] for pod in buggy])

    wait_until(died, "the first death")
    return namespace, time.time()


@pytest.fixture(scope="module")
def healthy(request, shop_image, stack):
    """A namespace after a rollout in which the old pods died of SIGTERM."""
    namespace = module_namespace(request)
    for version in ("one", "two"):
        roll_out(namespace, shop_image, version)
        namespace.kubectl("rollout", "status", "deployment/checkout", "--timeout=120s")
        stack.wait_for_scrapes(1)
    wait_until(lambda: len(namespace.pods()) == 3, "the old pods to go")
    return namespace


def wait_for_notification(stack, namespace, name):
    return wait_until(lambda: stack.notified(namespace=namespace.name, alertname=name), name)[0]


def test_a_bad_rollout_sends_one_crash_alert_and_then_one_page(stack, incident):
    namespace, died = incident

    crash = wait_for_notification(stack, namespace, "CrashtailWorkloadCrashed")
    loop = wait_for_notification(stack, namespace, "CrashtailRestartLoop")

    print(f"crash after {crash['heard'] - died:.1f} s, loop after {loop['heard'] - died:.1f} s", crash, loop, sep="\n")
    assert stack.notified(namespace=namespace.name) == [crash, loop]
    assert crash["heard"] - died <= 2 * SCRAPE_INTERVAL + GROUP_WAIT
    assert (crash["receiver"], loop["receiver"]) == ("chat", "pager")
    command = f"crashtail why deployment/checkout -n {namespace.name} --fingerprint {crash['labels']['fingerprint']}"
    for alert in (crash, loop):
        assert alert["labels"]["team"] == "payments"
        assert re.search(r"assignment to entry in nil map in .*Add \(main.go:13\)$", alert["annotations"]["summary"])
        assert "This bug is new in revision" in alert["annotations"]["description"]
        assert alert["annotations"]["command"] == command
    wait_until(lambda: "(3 of 3 pods)" in json.dumps(stack.api("alerts")), "every replica to loop")


def test_the_loop_mutes_the_crash_alert(stack, incident):
    namespace, _ = incident

    (muted,) = wait_until(lambda: stack.inhibited(namespace=namespace.name), "the inhibition")

    assert muted["labels"]["alertname"] == "CrashtailWorkloadCrashed"


def test_the_runbooks_query_finds_the_node(stack, incident):
    namespace, _ = incident
    (query,) = re.findall(r"```promql\n(.*?)```", (ROOT / "docs/runbooks.md").read_text(), re.DOTALL)
    parameters = {"query": query.replace("shop", namespace.name)}

    (found,) = wait_until(lambda: stack.api("query", parameters)["result"], "the sighting")

    assert found["metric"] == {"node": "node-1"}


@pytest.mark.parametrize("service", ["/slack", "/pagerduty"])
def test_the_example_receivers_say_why(stack, incident, service):
    namespace, _ = incident
    says_why = re.compile(rf"{namespace.name}/deployment/checkout [^\\]*nil map in").search

    print(wait_until(lambda: [m for m in stack.received[service] if says_why(json.dumps(m))], "the message"))


def test_a_healthy_rollout_raises_no_alert(stack, healthy):
    stack.wait_for_scrapes(2)

    assert stack.query(f'sum(crashtail_pods{{namespace="{healthy.name}", state="ok"}})') == [3]
    assert not stack.query(f'count_over_time(ALERTS{{namespace="{healthy.name}"}}[1h])')


def panel_results(stack, name, **variables):
    """Runs a dashboard's queries as Grafana would, and gives each panel's values, query by query."""
    everything = dict.fromkeys(["cluster", "namespace", "node"], ".*")
    times = {"__range": "10m", "__range_s": "600", "__interval": "2m", "__rate_interval": "1m"}

    def values(target):
        expr = Template(target["expr"]).substitute(everything | times | variables)
        if target["instant"]:
            return stack.query(expr)
        span = {"query": expr, "start": time.time() - 600, "end": time.time(), "step": 5}
        return [float(value) for series in stack.api("query_range", span)["result"] for _, value in series["values"]]

    return {panel["title"]: [values(target) for target in panel["targets"]] for panel in DASHBOARDS[name]["panels"]}


@pytest.mark.parametrize("name", ["overview", "workload"])
def test_a_healthy_workload_reads_as_zero_on_the_dashboards(stack, healthy, name):
    results = panel_results(stack, name, namespace=healthy.name, workload_type="deployment", workload="checkout")

    for panel in DASHBOARDS[name]["panels"]:
        values = {value for query in results[panel["title"]] for value in query}
        if panel["type"] == "table":
            assert not values, panel["title"]
            assert panel["fieldConfig"]["defaults"]["noValue"].startswith("0 ")
        elif panel["title"] not in ("Pods", "Pods watched", "Pods by revision"):
            assert values == {0}, panel["title"]


def wait_for_full_panels(stack, name, **variables):
    def unfilled():
        return {title for title, (values, *_) in panel_results(stack, name, **variables).items() if not any(values)}

    try:
        wait_until(lambda: not unfilled(), "every panel to show something", timeout=180, interval=2)
    except AssertionError:
        pytest.fail(f"empty or zero: {unfilled()}")


def test_trouble_for_the_agent_fills_its_dashboard(release, stack, namespace):
    """A flood, a line past the limit, an agent that does not answer, a jump in a restart count, and a lost log."""
    port = {"ports": [{"name": "metrics", "containerPort": 9723}]}
    namespace.apply(
        pod("flood", shell("while sleep 1; do yes 'level=info msg=flood' | head -n 10000; done")),
        pod(
            "long",
            shell("sleep 2; printf 'panic: '; head -c 300000 /dev/zero | tr '\\0' x; echo; exit 2"),
            restartPolicy="Never",
        ),
        pod("deaf", shell("sleep inf", **port), metadata={"labels": dict([AGENTS.split("=")])}),
    )
    wait_for_crash(release, namespace, "long")
    wait_until(lambda: release.scrape().total("crashtail_sheds_total"), "the flood to be shed")
    # The kubelet's back-off is too slow to outrun a watch, so write the status that a faster one would.
    fields = {"restartCount": 3, "lastState": {"terminated": {"exitCode": 0, "containerID": "containerd://gone"}}}
    jump = [{"op": "add", "path": f"/status/containerStatuses/0/{k}", "value": v} for k, v in fields.items()]
    namespace.kubectl("patch", "pod/flood", "--subresource=status", "--type=json", f"--patch={json.dumps(jump)}")
    role = f"clusterrole/{release.namespace.name}"

    def set_log_resource(name):
        patch = [{"op": "replace", "path": "/rules/1/resources/0", "value": name}]
        namespace.kubectl("patch", role, "--type=json", f"--patch={json.dumps(patch)}")

    set_log_resource("pods")
    try:
        namespace.apply(pod("unread", shell("sleep 1; exit 1"), restartPolicy="Never"))
        wait_for_crash(release, namespace, "unread")
    finally:
        set_log_resource("pods/log")

    wait_for_full_panels(stack, "agents")


def test_increase_counts_a_first_crash_from_before_the_first_scrape(stack, early):
    counted = f'round(increase(crashtail_crashes_total{{namespace="{early.name}", workload="once"}}[10m])) > 0'

    assert wait_until(lambda: stack.query(counted), "the counter to move", timeout=180) == [1]


def test_an_ailing_workload_fills_the_overview_and_its_own_dashboard(stack, early):
    early.apply(pod("no-image", {"name": "app", "image": f"{BUSYBOX}-missing", "imagePullPolicy": "Never"}))

    wait_for_full_panels(stack, "overview", namespace=early.name)
    wait_for_full_panels(stack, "workload", namespace=early.name, workload_type="deployment", workload="ailing")


def test_the_dashboards_variables_offer_what_is_there(stack, early):
    chosen = {"cluster": ".*", "namespace": early.name, "workload_type": "deployment"}
    expected = chosen | {"cluster": None, "workload": "ailing", "node": "node-1"}
    for board in DASHBOARDS.values():
        for variable in board["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            found = stack.api("series", {"match[]": Template(series).substitute(chosen)})
            assert expected[label] in {labels.get(label) for labels in found}


def test_replacing_the_agent_neither_repeats_nor_resolves_an_alert(release, stack, incident):
    namespace, _ = incident
    wait_for_notification(stack, namespace, "CrashtailRestartLoop")

    def active():
        alerts = [
            alert for alert in stack.api("alerts")["alerts"] if alert["labels"].get("namespace") == namespace.name
        ]
        return sorted((sorted(alert["labels"].items()), alert["activeAt"]) for alert in alerts)

    before = active()
    release.namespace.kubectl("delete", "pod", f"--selector={AGENTS}")
    stack.wait_for_scrapes(2)

    looping = f'sum(crashtail_restart_loop{{namespace="{namespace.name}"}})'
    wait_until(lambda: stack.query(looping) == [3], "the new agent alone to report the loops")
    assert active() == before
    assert [alert["status"] for alert in stack.notified(namespace=namespace.name)] == ["firing", "firing"]


def test_no_rule_failed_to_evaluate(stack):
    assert {rule["health"] for group in stack.api("rules")["groups"] for rule in group["rules"]} == {"ok"}
