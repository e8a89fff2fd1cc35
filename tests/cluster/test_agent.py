"""Real deaths, seen at once by an agent of each source, by `why`, and by an independent watch."""

import json
import subprocess
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from kit import Agent, Namespace, pod, run, shell, wait_until
from kit.witness import Witness

SCENARIOS = Path(__file__).with_name("scenarios.yaml")
WORKLOADS = {w["metadata"]["name"]: w for w in yaml.safe_load_all(SCENARIOS.read_text())}
NOTES = {name: workload["metadata"]["annotations"] for name, workload in WORKLOADS.items()}
LOOPS = {name for name, notes in NOTES.items() if "loop" in notes}
CRASHES = {name for name, notes in NOTES.items() if notes["expect"] != "none"}
RECOVERED = {name: int(notes["recovered"]) for name, notes in NOTES.items() if "recovered" in notes}

both_sources = pytest.mark.parametrize("source", ["api", "files"])


def workload_of(pod):
    return max((name for name in WORKLOADS if pod == name or pod.startswith(f"{name}-")), key=len)


def workloads(agent, kind):
    return Counter(alert["workload"] for alert in agent.alerts(type=kind))


@pytest.fixture(scope="module")
def play(node, binary, tmp_path_factory):
    namespace = Namespace.create("scenarios")
    config = {"scope": {"namespaces": [namespace.name]}, "metrics": {"counterHoldSeconds": 0}}
    agents = {
        source: Agent(binary, tmp_path_factory.mktemp(source), ["--node", node.name, "--source", source], config)
        for source in ("api", "files")
    }
    for agent in agents.values():
        agent.start()
    try:
        with Witness(namespace) as witness:
            namespace.apply(SCENARIOS)
            namespace.kubectl("create", "job", "nightly-29985120", "--from=cronjob/nightly")
            namespace.kubectl("rollout", "status", "deployment/slow-to-stop")
            namespace.kubectl("delete", "pod", "--selector=app=slow-to-stop")
            namespace.kubectl("wait", "--for=condition=complete", "job/job-with-sidecar", "--timeout=180s")
            for agent in agents.values():
                wait_until(lambda a=agent: set(workloads(a, "restart_loop")) >= LOOPS, "the loops", timeout=240)
                wait_until(lambda a=agent: set(workloads(a, "crash")) >= CRASHES, "the crashes")
                agent.wait_for(sum(RECOVERED.values()), type="recovered")
            yield SimpleNamespace(namespace=namespace, agents=agents, witness=witness)
    finally:
        for agent in agents.values():
            agent.kill()
            print(agent.stderr)
        namespace.delete()


@both_sources
def test_every_death_is_reported_once_with_its_cause_and_workload(play, source):
    agent = play.agents[source]
    deaths = play.witness.deaths().items()
    due = {id for id, death in deaths if workload_of(death.pod) in CRASHES and death.container != "proxy"}

    wait_until(lambda: due <= {crash["container_id"] for crash in agent.alerts(type="crash")}, "every death")

    crashes = agent.alerts(type="crash")
    assert set(Counter(crash["container_id"] for crash in crashes).values()) == {1}
    assert {(c["workload_type"], c["workload"], c["cause"]) for c in crashes} == {
        (WORKLOADS[name]["kind"].lower(), name, NOTES[name]["expect"]) for name in CRASHES
    }
    assert len({(crash["workload"], crash["fingerprint"]) for crash in crashes}) == len(CRASHES)


@both_sources
def test_the_series_agree_and_keep_no_secret(play, source):
    agent = play.agents[source]
    scrape = agent.scrape()

    assert {sample.labels["workload"] for sample in scrape.series("crashtail_restart_loop")} == LOOPS
    assert {s.labels["workload"]: s.value for s in scrape.series("crashtail_recovered_panics_total")} == RECOVERED
    assert {sample.labels["workload"] for sample in scrape.series("crashtail_crashes_total")} == CRASHES
    assert "hunter2secret" not in scrape.text + json.dumps(agent.alerts())
    run("promtool", "check", "metrics", stdin=scrape.text)


def test_why_gives_the_agents_verdicts(play, binary):
    def verdicts(lines):
        return {(line["workload"], line["type"], line["cause"], line["fingerprint"]) for line in lines}

    # The nightly run's pod is gone.
    alerts = [a for a in play.agents["api"].alerts() if a["workload"] != "nightly"]
    expected = verdicts(a for a in alerts if a["type"] != "restart_loop" or a["cause"] is None)

    def agrees():
        done = subprocess.run([binary, "why", "-n", play.namespace.name, "-o", "json"], capture_output=True)
        found = [json.loads(line) for line in done.stdout.splitlines()]
        print(verdicts(found) ^ expected, done.stderr)
        return done.returncode == 1 and verdicts(found) == expected

    # A loop deletes a log a moment before status shows the death that follows it.
    wait_until(agrees, "why to agree", timeout=20)


def test_a_new_agent_takes_up_the_loops_and_counts_nothing_again(play):
    agent = play.agents["api"]
    agent.kill()
    before = {crash["container_id"] for crash in agent.alerts(type="crash")}
    lines_before = len(agent.alerts())

    agent.start()

    scrape = agent.scrape()
    assert {sample.labels["workload"] for sample in scrape.series("crashtail_restart_loop")} == LOOPS
    assert scrape.series("crashtail_last_seen_timestamp_seconds", workload="oom", cause="oom")
    assert agent.stop() == 0
    counted = [a for a in agent.alerts()[lines_before:] if a["type"] == "crash" and not a["replayed"]]
    assert not before & {crash["container_id"] for crash in counted}
    assert scrape.total("crashtail_crashes_total") <= len(counted)
    assert scrape.total("crashtail_recovered_panics_total") == 0


@both_sources
def test_a_static_pod_is_named_without_its_node(node, namespace, start_agent, request, source):
    agent = start_agent("--source", source)
    manifest = node.static_pods / f"{namespace.name}.json"
    request.addfinalizer(manifest.unlink)
    script = "echo 'F0122 15:55:00.211297       1 main.go:38] no quorum'; exit 255"
    manifest.write_text(json.dumps(pod("etcd", shell(script), metadata={"namespace": namespace.name})))

    crash, *_ = agent.wait_for(type="crash", namespace=namespace.name)

    assert (crash["workload_type"], crash["workload"], crash["cause"]) == ("pod", "etcd", "fatal")
