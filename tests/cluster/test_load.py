"""A busy node: components that die, logs that rotate, and containers that print anything at all."""

import contextlib
import os
import signal
from collections import Counter
from pathlib import Path

import pytest

from kit import pod, run, shell, wait_until
from kit.release import Release
from kit.replay import replay_image
from kit.witness import Witness

TRACE = r"\n\ngoroutine 1 [running]:\nmain.main()\n\t/app/main.go:7 +0x1\n"
PANIC = f"printf 'panic: out of shards{TRACE}' >&2; exit 2"
CHATTER = '{"level":"info","msg":"served GET /api/v1/orders in 1.2ms","trace_id":"5d8f7c9b65d8f7c9"}\n'
UNLIMITED = {"linesPerSecond": 10**9, "bytesPerSecond": 10**9}


def recovered(number):
    header = f"http: panic serving 192.0.2.9:41: order {number}"
    return f"{header}\ngoroutine 9 [running]:\nmain.handle()\n\t/app/main.go:5 +0x1\n"


def reported(agent):
    return {crash["container_id"] for crash in agent.alerts(type="crash")}


def watching(namespace, **config):
    return {"scope": {"namespaces": [namespace.name]}, "metrics": {"counterHoldSeconds": 0}, **config}


@pytest.mark.parametrize("count", [40, pytest.param(1000, marks=pytest.mark.slow)])
def test_every_death_is_reported_once_while_components_are_killed(node, namespace, start_agent, count):
    agents = [start_agent("--source", source, config=watching(namespace)) for source in ("api", "files")]
    victims = ["kube-apiserver", "kubelet", "containerd"]
    with Witness(namespace) as witness:
        namespace.apply(*(pod(f"loop-{number}", shell(PANIC)) for number in range(count // 100 + 1)))
        for batch in range(count // 5):
            containers = (shell(f"sleep {delay}; {PANIC}", name=f"app-{delay}") for delay in range(5))
            manifest = pod(f"batch-{batch}", *containers, restartPolicy="Never")
            wait_until(lambda m=manifest: namespace.apply(m) or True, "the API server")
            wait_until(lambda b=batch: len(witness.deaths()) >= 5 * (b - 2), "the node to keep up")
            if victims and batch >= count // 5 * (4 - len(victims)) // 4:
                node.bounce(victims.pop(0))
        node.wait_ready()
        wait_until(lambda: len(witness.deaths()) >= count, "the deaths", timeout=300)
        # A container that the runtime has lost track of did not crash.
        due = {id for id, death in witness.deaths().items() if death.reason != "Unknown"}

    assert not victims
    for agent in agents:
        with contextlib.suppress(AssertionError):
            wait_until(lambda a=agent: due <= reported(a), "every death")
        assert not [witness.deaths()[id] for id in due - reported(agent)]
        counted = agent.scrape().total("crashtail_crashes_total")
        assert agent.stop() == 0
        crashes = agent.alerts(type="crash")
        print(len(due), "due of", len(witness.deaths()), Counter(crash["cause"] for crash in crashes))
        assert set(Counter(crash["container_id"] for crash in crashes).values()) == {1}
        assert len(due) <= counted <= len(crashes)


def test_a_pod_that_came_and_went_before_the_agent_reconnected_is_reported(node, namespace, start_agent):
    agent = start_agent(config=watching(namespace))
    os.kill(agent.pid, signal.SIGSTOP)
    namespace.kubectl("create", "configmap", "newer-than-the-watch")
    node.bounce("kube-apiserver")
    node.wait_ready()
    with Witness(namespace) as witness:
        wait_until(lambda: namespace.apply(pod("brief", shell(PANIC), restartPolicy="Never")) or True, "the API server")
        wait_until(witness.deaths, "the death")
    namespace.kubectl("delete", "pod", "brief")
    os.kill(agent.pid, signal.SIGCONT)

    (crash,) = agent.wait_for(type="crash", timeout=30)
    assert {crash["container_id"]} == witness.deaths().keys()


@pytest.mark.parametrize(
    ("source", "rate", "seconds"),
    [
        ("files", 10_000, 12),
        pytest.param("files", 100_000, 35, marks=pytest.mark.slow),
        pytest.param("api", 1000, 90, marks=pytest.mark.slow),
    ],
)
def test_numbered_panics_are_each_counted_once_across_rotations(node, namespace, start_agent, source, rate, seconds):
    count = seconds * 20
    image = replay_image(node, "".join(recovered(n) + CHATTER * (rate // 20 - 4) for n in range(count)))
    agent = start_agent("--source", source, config=watching(namespace))
    namespace.apply(pod("busy", shell(f"sleep 2; /replay -rate {rate} /log; sleep inf", image=image)))

    agent.wait_for(type="recovered", summary=f"order {count - 1}", timeout=300)

    assert [alert["summary"] for alert in agent.alerts(type="recovered")] == [f"order {n}" for n in range(count)]
    assert agent.scrape().total("crashtail_recovered_panics_total") == count
    assert namespace.kubectl("logs", "busy").count("\n") < rate * seconds, "it never rotated"


def test_a_flood_is_shed_its_neighbours_stay_and_its_panic_is_explained(node, namespace, start_agent):
    image = replay_image(node, CHATTER * 1000)
    agent = start_agent(config=watching(namespace))
    # containerd can drop what it has not yet read when a container exits, hence the pause.
    flood = f"trap 'kill $!' USR1; /replay -forever -rate 100000 /log & wait; wait; sleep 0.3; {PANIC}"
    namespace.apply(*(pod(f"calm-{n}", shell("exec /replay -forever -rate 100 /log", image=image)) for n in range(3)))
    wait_until(lambda: agent.scrape().total("crashtail_containers", state="followed") == 3, "the neighbours")
    namespace.apply(pod("flood", shell(flood, image=image), restartPolicy="Never"))

    wait_until(lambda: agent.scrape().total("crashtail_containers", state="shed"), "the shedding")
    assert agent.scrape().total("crashtail_containers", state="followed") == 3
    # The API serves only the newest file, so die just after a rotation: the next is ten seconds away.
    wait_until(lambda: list(Path("/var/log/pods").glob(f"{namespace.name}_flood_*/app/0.log.*")), "a rotation")
    # The container may end before the command does.
    with contextlib.suppress(ChildProcessError):
        namespace.kubectl("exec", "flood", "--", "sh", "-c", "kill -USR1 1")

    (crash,) = agent.wait_for(type="crash")
    assert (crash["pod"], crash["cause"], crash["summary"]) == ("flood", "panic", "out of shards")
    assert agent.scrape().total("crashtail_sheds_total") == 1
    assert "/flood (app) is shed" in agent.stderr


HOSTILE = {
    "long-line": "head -c 1073741824 /dev/zero | tr '\\0' x; echo",
    "endless-trace": r"""printf 'panic: deep\n\ngoroutine 1 [running]:\n'
        awk 'BEGIN { for (n = 0; n < 2000000; n++) printf "main.f%d()\n\t/app/main.go:%d +0x1\n", n, n }'""",
    "noise": "head -c 100000000 /dev/urandom; echo",
    "distinct": r"""awk 'BEGIN { for (n = 0; n < 100000; n++) printf "http: panic serving 192.0.2.9:41: boom\n" \
        "goroutine 9 [running]:\nmain.handle%dx()\n\t/app/main.go:5 +0x1\nserved\n", n }'""",
    "escapes": rf"""printf 'panic: "quoted" \\ {{{{ .Labels }}}} \033[2J\033]0;title\007\r\377{TRACE}'""",
}


@pytest.mark.slow
@pytest.mark.usefixtures("agent_image")
@pytest.mark.parametrize(("source", "follow"), [("api", {}), ("api", UNLIMITED), ("files", {})])
def test_hostile_logs_leave_an_agent_of_64_mib_running(request, namespace, source, follow):
    release = Release.install("privileged", {"source": source, "config": watching(namespace, follow=follow)})
    request.addfinalizer(release.uninstall)
    assert release.pod()["spec"]["containers"][0]["resources"]["limits"]["memory"] == "64Mi"

    namespace.apply(*(pod(n, shell(f"sleep 2; {s}; exit 2"), restartPolicy="Never") for n, s in HOSTILE.items()))

    wait_until(lambda: release.scrape().total("crashtail_crashes_total") == len(HOSTILE), "the crashes", 600, 2)
    scrape = release.scrape()
    print(*(line for line in scrape.text.splitlines() if not line.startswith("#")), sep="\n")
    assert release.pod()["status"]["containerStatuses"][0]["restartCount"] == 0
    run("promtool", "check", "metrics", stdin=scrape.text)
    (escapes,) = scrape.series("crashtail_last_seen_timestamp_seconds", workload="escapes", type="crash")
    assert escapes.labels["summary"].startswith(r'"quoted" \ {{ .Labels }}')
    assert "\x1b" not in scrape.text + release.log()
