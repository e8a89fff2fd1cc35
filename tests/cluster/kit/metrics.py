"""Reading an agent's /metrics."""

import socket
import urllib.request

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def http_get(url: str) -> str:
    """Raises an OSError unless the answer is a success."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as response:
        return str(response.read().decode())


class Scrape:
    def __init__(self, text: str) -> None:
        self.text = text
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def series(self, metric: str, **labels: str) -> list[Sample]:
        """The metric's samples that have all these labels."""
        return [s for s in self.samples if s.name == metric and labels.items() <= s.labels.items()]

    def total(self, metric: str, **labels: str) -> float:
        return sum(sample.value for sample in self.series(metric, **labels))
