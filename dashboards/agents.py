"""Whether the agents see everything, and what they cost."""

from grafana_foundation_sdk.builders import dashboard

from panels import any_of, bars, board, lines, number, rows, stacked

SCOPE = 'cluster=~"$cluster", node=~"$node"'


def of_agents(series: str) -> str:
    """Every Prometheus client exports process_*, so keep only the agents' own."""
    return f"topk(10, max by (node) ({series} and on (job, instance) crashtail_build_info))"


def in_range(counter: str) -> str:
    return f"sum(increase({counter}{{{SCOPE}}}[$__range]))"


def busiest(counter: str) -> str:
    return f"topk(10, sum by (node) (rate({counter}{{{SCOPE}}}[$__rate_interval])))"


def build() -> dashboard.Dashboard:
    up = f'up{{{SCOPE}, job="crashtail"}} or up{{{SCOPE}, app_kubernetes_io_name="crashtail"}}'
    panels = [
        number("Agents up", "There should be one for each node.", f"count(crashtail_build_info{{{SCOPE}}})"),
        number("Agents down", "Agents that Prometheus cannot scrape.", f"count(({up}) == 0)", "red"),
        number(
            "Containers not followed",
            "Waiting for a stream, or shed. Their crashes are still explained; their recovered panics are missed.",
            f'sum(crashtail_containers{{{SCOPE}, state=~"waiting|shed"}})',
            "yellow",
        ),
        number(
            "Crashes without a log",
            "Crashes in the time range whose log could not be read.",
            in_range("crashtail_crashes_without_log_total"),
            "orange",
        ),
        number(
            "Missed exits",
            "Restarts in the time range that came and went between two pod statuses.",
            in_range("crashtail_missed_exits_total"),
            "orange",
        ),
        number(
            "Log gaps",
            "Times in the time range that lines of a followed log may have been lost.",
            in_range("crashtail_log_gaps_total"),
            "yellow",
        ),
        stacked(
            "Coverage",
            "Running containers, by whether their log is followed.",
            f"sum by (state) (crashtail_containers{{{SCOPE}}})",
            "{{state}}",
        ),
        lines(
            "Stream budget used",
            "The ten fullest nodes. At 100%, further containers wait; the files source has no such limit.",
            f'topk(10, sum by (node) (crashtail_containers{{{SCOPE}, state="followed"}})'
            f" / sum by (node) (crashtail_follow_stream_limit{{{SCOPE}}} > 0))",
            "{{node}}",
            "percentunit",
        ),
        lines("Lines read", "The ten busiest nodes.", busiest("crashtail_log_lines_total"), "{{node}}", "cps"),
        lines("Bytes read", "The ten busiest nodes.", busiest("crashtail_log_bytes_total"), "{{node}}", "Bps"),
        bars(
            "Streams shed",
            "Logs closed for being over budget.",
            f"crashtail_sheds_total{{{SCOPE}}}",
            ["node"],
        ).span(8),
        bars(
            "API errors", "Failed requests to the API server.", f"crashtail_api_errors_total{{{SCOPE}}}", ["operation"]
        ).span(8),
        bars(
            "Overflow",
            "Detail dropped at a bound; never a crash count.",
            f"crashtail_overflow_total{{{SCOPE}}}",
            ["what"],
        ).span(8),
        lines(
            "CPU",
            "The ten busiest agents, as a share of one core.",
            of_agents(f"rate(process_cpu_seconds_total{{{SCOPE}}}[$__rate_interval])"),
            "{{node}}",
            "percentunit",
        ).span(8),
        lines(
            "Memory",
            "Resident memory of the ten largest agents.",
            of_agents(f"process_resident_memory_bytes{{{SCOPE}}}"),
            "{{node}}",
            "bytes",
        ).span(8),
        lines(
            "Series",
            "Workload series of the ten agents that export the most.",
            f"topk(10, max by (node) (crashtail_series{{{SCOPE}}}))",
            "{{node}}",
        ).span(8),
        rows(
            "Versions",
            "Agents by version and log source.",
            f"count by (version, source) (crashtail_build_info{{{SCOPE}}})",
            ["version", "source"],
            "Agents",
            "short",
            "0 agents",
        ).height(5),
    ]
    variables = [any_of("node", 'crashtail_build_info{cluster=~"$cluster"}')]
    return board("agents", "Whether the agents see everything, and what they cost.", variables, panels)
