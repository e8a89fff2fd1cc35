#!/usr/bin/env python3
"""Measures the agent beside stern on a test node, and prints Markdown tables. benches/run starts the node."""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from kit import Agent, Namespace, Node, pod, run, shell, wait_until
from kit.replay import replay_image
from kit.witness import Witness

ROUNDS, WINDOW = 3, 10
RAISED = {"maxStreams": 200, "linesPerSecond": 10**6, "bytesPerSecond": 10**9, "opensPerSecond": 50}
CLUSTER = ["kubelet", "kube-apiserver", "containerd"]


@dataclass(frozen=True)
class Cost:
    cores: float
    mib: float
    cluster_cores: list[float]
    """In the order of CLUSTER."""


def cpu_seconds(pid: int) -> float:
    return sum(int(thread.read_text().split()[0]) for thread in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def sample(pid: int | None) -> Cost:
    """What a process, if there is one, and the cluster use over the next WINDOW seconds."""
    pids = [int(run("pgrep", "--oldest", "--exact", name)) for name in CLUSTER] + ([pid] if pid else [])
    time.sleep(3)
    start, before = time.monotonic(), [cpu_seconds(each) for each in pids]
    time.sleep(WINDOW)
    cores = [(cpu_seconds(each) - was) / (time.monotonic() - start) for each, was in zip(pids, before, strict=True)]
    return Cost(cores[-1] if pid else 0, resident_mib(pid) if pid else 0, cores[: len(CLUSTER)])


def median(costs: list[Cost]) -> Cost:
    cluster = [statistics.median(cores) for cores in zip(*(cost.cluster_cores for cost in costs), strict=True)]
    return Cost(statistics.median(c.cores for c in costs), statistics.median(c.mib for c in costs), cluster)


@contextmanager
def fresh_namespace() -> Iterator[Namespace]:
    namespace = Namespace.create("bench")
    try:
        yield namespace
    finally:
        namespace.delete()
        wait_until(lambda: not namespace.pods(), "the pods to go", timeout=600, interval=2)


@dataclass(frozen=True)
class Bench:
    binary: Path
    node: Node
    image: str

    @contextmanager
    def agent(self, namespace: Namespace, source: str, raised: bool = True) -> Iterator[Agent]:
        scope, metrics = {"namespaces": [namespace.name]}, {"counterHoldSeconds": 0}
        config = {"scope": scope, "metrics": metrics, "follow": RAISED if raised else {}}
        with tempfile.TemporaryDirectory() as folder:
            agent = Agent(self.binary, Path(folder), ["--node", self.node.name, "--source", source], config)
            agent.start()
            try:
                yield agent
            finally:
                agent.kill()

    def crashtail(self, namespace: Namespace, source: str, containers: int, rate: int) -> Cost:
        with self.agent(namespace, source) as agent:
            wait_until(lambda: agent.scrape().total("crashtail_containers", state="followed") == containers, "follows")
            start, before = time.monotonic(), agent.scrape().total("crashtail_log_lines_total")
            cost = sample(agent.pid)
            read = (agent.scrape().total("crashtail_log_lines_total") - before) / (time.monotonic() - start)
            assert read > 0.85 * rate, f"only {read:.0f} of {rate} lines a second arrived"
            return cost

    def stern(self, namespace: Namespace, containers: int) -> Cost:
        """At its cheapest: it looks for one word and prints only the lines that have it."""
        command = [
            "stern",
            ".",
            "-n",
            namespace.name,
            "--tail=0",
            "--include=panic:",
            "-oraw",
            "--max-log-requests=200",
        ]
        with (
            tempfile.NamedTemporaryFile("r") as log,
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log) as stern,
        ):
            try:
                wait_until(lambda: Path(log.name).read_text().count("+ ") == containers, "stern's follows")
                # It announces a follow before its client's rate limit lets the request go.
                time.sleep(containers / 5)
                return sample(stern.pid)
            finally:
                stern.kill()

    def follow(self, containers: int, rate: int, readers: list[str]) -> None:
        with fresh_namespace() as namespace:
            app = shell(f"exec /replay -forever -rate {rate / containers} /log", image=self.image)
            namespace.apply(*(pod(f"app-{number}", app) for number in range(containers)))
            namespace.kubectl("wait", "--for=condition=ready", "pods", "--all", "--timeout=590s")
            measures: dict[str, Callable[[], Cost]] = {
                "nobody": lambda: sample(None),
                "stern": lambda: self.stern(namespace, containers),
                "api": lambda: self.crashtail(namespace, "api", containers, rate),
                "files": lambda: self.crashtail(namespace, "files", containers, rate),
            }
            rounds = [{reader: measures[reader]() for reader in ["nobody", *readers]} for _ in range(ROUNDS)]
        costs = {reader: median([each[reader] for each in rounds]) for reader in rounds[0]}
        for reader in readers:
            cost, stern = costs[reader], costs.get("stern")
            share = f"{cost.cores / stern.cores:.2f} | {cost.mib / stern.mib:.2f}" if stern else " | "
            added = (own - idle for own, idle in zip(cost.cluster_cores, costs["nobody"].cluster_cores, strict=True))
            cluster = " | ".join(f"{cores:+.3f}" for cores in added)
            print(f"| {rate:,} | {containers} | {reader} | {cost.cores:.4f} | {cost.mib:.1f} | {share} | {cluster} |")

    def check_counts(self, planted: dict[str, int]) -> None:
        with fresh_namespace() as namespace, ExitStack() as stack:
            agents = [stack.enter_context(self.agent(namespace, source)) for source in ("api", "files")]
            namespace.apply(pod("once", shell("sleep 2; /replay -rate 5000 /log; sleep inf", image=self.image)))
            names = {"lines": "log_lines", "errors": "log_errors", "recovered": "recovered_panics"}
            for agent in agents:

                def agrees(agent: Agent = agent) -> bool:
                    return all(
                        agent.scrape().total(f"crashtail_{name}_total") == planted[key] for key, name in names.items()
                    )

                wait_until(agrees, f"the generator's counts, {planted}")
        print(f"Both sources counted what the generator wrote: {planted}.")

    def latency(self) -> None:
        panic = r"printf 'panic: boom\n\ngoroutine 1 [running]:\nmain.main()\n\t/app/main.go:7 +0x1\n'; exit 2"
        for source in ("api", "files"):
            with fresh_namespace() as namespace, self.agent(namespace, source) as agent, Witness(namespace) as witness:
                # containerd can drop what it has not yet read when a container exits, hence the pause.
                scripts = (f"sleep {5 + number}; head -n 2000 /log; sleep 0.3; {panic}" for number in range(25))
                containers = (shell(script, name=f"app-{n}", image=self.image) for n, script in enumerate(scripts))
                namespace.apply(pod("dying", *containers, restartPolicy="Never"))
                crashes = agent.wait_for(25, type="crash", cause="panic")
                wait_until(lambda: len(witness.deaths()) == 25, "the witness")
                lags = [1000 * (crash["heard"] - witness.deaths()[crash["container_id"]].seen) for crash in crashes]
            print(f"Status to alert line, {source}: median {statistics.median(lags):.0f} ms, worst {max(lags):.0f} ms.")

    def shedding(self) -> None:
        lags = []
        for _ in range(ROUNDS):
            with fresh_namespace() as namespace, self.agent(namespace, "api", raised=False) as agent:
                namespace.apply(pod("flood", shell("exec /replay -forever -rate 100000 /log", image=self.image)))
                wait_until(lambda: namespace.pods()[0]["status"]["phase"] == "Running", "the flood", interval=0)
                start = time.monotonic()
                wait_until(lambda: "is shed" in agent.stderr, "the shedding", interval=0.02)
                lags.append(time.monotonic() - start)
        print(f"100,000 lines a second are shed after {statistics.median(lags):.1f} s (worst {max(lags):.1f} s).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("state", type=Path, help="the node's state folder")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    arguments = parser.parse_args()
    generator = [str(Path(__file__).with_name("make-logs")), "4", str(arguments.seed), "mixed", "plain"]
    log = subprocess.run(generator, capture_output=True, text=True, check=True)
    node = Node(arguments.state)
    bench = Bench(arguments.binary.resolve(), node, replay_image(node, log.stdout))

    print(
        f"Seed {arguments.seed}; medians of {ROUNDS} windows of {WINDOW} s. The last three columns are cores added.\n"
    )
    print("| Lines/s | Containers | Reader | Cores | MiB | Of stern's CPU | Of its memory |", " | ".join(CLUSTER), "|")
    print("|---" * (7 + len(CLUSTER)) + "|")
    bench.follow(10, 10_000, ["stern", "api"])
    bench.follow(110, 110, ["stern", "api", "files"])
    bench.follow(30, 300, ["api", "files"])
    bench.follow(60, 1900, ["api"])
    bench.follow(50, 100_000, ["files"])
    print()
    bench.check_counts(json.loads(log.stderr))
    bench.latency()
    bench.shedding()


if __name__ == "__main__":
    main()
