"""A real Prometheus and Alertmanager, set up from deploy/examples with shorter waits, and a webhook."""

import json
import os
import subprocess
import threading
import time
import urllib.parse
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import yaml

from .kube import Object
from .metrics import free_address, http_get
from .node import ROOT
from .wait import wait_until

# An alert is allowed two of these and needs one, so this is also the slack for a loaded machine.
SCRAPE_INTERVAL = 8
GROUP_WAIT = 2


@dataclass
class Monitoring:
    prometheus: str = field(default_factory=free_address)
    alertmanager: str = field(default_factory=free_address)
    # What Alertmanager posted, by path: /webhook, and the stand-ins /slack and /pagerduty.
    received: defaultdict[str, list[Object]] = field(default_factory=lambda: defaultdict(list))

    def api(self, path: str, parameters: Object | None = None) -> Any:
        url = f"http://{self.prometheus}/api/v1/{path}?{urllib.parse.urlencode(parameters or {})}"
        return json.loads(http_get(url))["data"]

    def query(self, expr: str) -> list[float]:
        return [float(series["value"][1]) for series in self.api("query", {"query": expr})["result"]]

    def notified(self, **labels: str) -> list[Object]:
        """Every alert with these labels in every notification so far, with its `receiver` and when it was `heard`."""
        return [
            alert | {"receiver": notification["receiver"], "heard": notification["heard"]}
            for notification in self.received["/webhook"].copy()
            for alert in notification["alerts"]
            if labels.items() <= alert["labels"].items()
        ]

    def inhibited(self, **labels: str) -> list[Object]:
        alerts = json.loads(http_get(f"http://{self.alertmanager}/api/v2/alerts"))
        return [a for a in alerts if a["status"]["inhibitedBy"] and labels.items() <= a["labels"].items()]

    def wait_for_scrapes(self, count: int) -> None:
        """Returns after so many further scrapes of a ready agent."""
        for _ in range(count):
            fresh = f"timestamp(crashtail_build_info) > {time.time()}"
            wait_until(partial(self.query, fresh), "a scrape")


@contextmanager
def monitoring(folder: Path, rules: str) -> Iterator[Monitoring]:
    stack = Monitoring()
    (folder / "rules.yaml").write_text(rules)
    alone = ["--storage.path=.", "--cluster.listen-address="]
    with ExitStack() as running:
        webhook = running.enter_context(_webhook(stack.received))
        for program, address, config, flags in [
            ("prometheus-alertmanager", stack.alertmanager, _routes(webhook, folder), alone),
            ("prometheus", stack.prometheus, _scrapes(stack.alertmanager), []),
        ]:
            (folder / f"{program}.yaml").write_text(yaml.safe_dump(config))
            command = [program, f"--config.file={program}.yaml", f"--web.listen-address={address}", *flags]
            server = running.enter_context(subprocess.Popen(command, cwd=folder))
            running.callback(server.kill)
        wait_until(lambda: http_get(f"http://{stack.alertmanager}/-/ready"), "Alertmanager")
        stack.wait_for_scrapes(1)
        yield stack


def _example(name: str) -> Any:
    return yaml.safe_load((ROOT / "deploy/examples" / name).read_text())


def _scrapes(alertmanager: str) -> Any:
    config = _example("prometheus.yaml")
    (job,) = config["scrape_configs"]
    job["scrape_interval"] = f"{SCRAPE_INTERVAL}s"
    job["kubernetes_sd_configs"][0]["kubeconfig_file"] = os.environ["KUBECONFIG"]
    return config | {
        "global": {"evaluation_interval": "1s"},
        "rule_files": ["rules.yaml"],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]},
    }


def _routes(server: str, folder: Path) -> Any:
    config = _example("alertmanager.yaml")
    config["route"]["routes"][0] |= {"group_wait": f"{GROUP_WAIT}s", "group_interval": f"{GROUP_WAIT}s"}
    (folder / "key").write_text("key")
    (folder / "url").write_text(f"{server}/slack")
    pager, chat = config["receivers"]
    pager["pagerduty_configs"][0] |= {"routing_key_file": str(folder / "key"), "url": f"{server}/pagerduty"}
    chat["slack_configs"][0] |= {"api_url_file": str(folder / "url")}
    for receiver in (pager, chat):
        receiver["webhook_configs"] = [{"url": f"{server}/webhook"}]
    return config


@contextmanager
def _webhook(received: defaultdict[str, list[Object]]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received[self.path].append(message | {"heard": time.time()})
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
