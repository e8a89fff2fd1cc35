"""What is crashing now, and why."""

from grafana_foundation_sdk.builders import dashboard, table

from panels import any_of, bars, board, lines, number, rows, setting, sightings, stacked, totals

SCOPE = 'cluster=~"$cluster", namespace=~"$namespace"'
WORKLOAD = ["namespace", "workload_type", "workload"]
BY_WORKLOAD = f"by (cluster, {', '.join(WORKLOAD)})"
BUG = [*WORKLOAD, "container", "cause", "summary", "culprit", "fingerprint"]


def linked(panel: table.Panel) -> table.Panel:
    """Makes the workload column lead to that workload's dashboard."""
    row = "&".join(f"var-{label}=${{__data.fields.{label}}}" for label in WORKLOAD)
    url = f"/d/crashtail-workload?${{datasource:queryparam}}&${{cluster:queryparam}}&{row}&${{__url_time_range}}"
    return panel.override_by_name("workload", [setting("links", [{"title": "Workload detail", "url": url}])])


def bugs(title: str, description: str, expr: str, empty: str) -> table.Panel:
    brief = f"max without (type, image, revision) ({expr})"
    return linked(rows(title, description, brief, BUG, "Last seen", "dateTimeFromNow", empty))


def build() -> dashboard.Dashboard:
    crashing = sightings(f'{SCOPE}, type="crash"', ["cluster", *WORKLOAD], "15m", "900")
    pods = f"sum {BY_WORKLOAD} (crashtail_pods{{{SCOPE}}})"
    looping = f'crashtail_pods{{{SCOPE}, state="looping"}}'
    crashes = f"crashtail_crashes_total{{{SCOPE}}}"
    recovered = f"crashtail_recovered_panics_total{{{SCOPE}}}"
    panels = [
        number(
            "Workloads crashing",
            "Workloads with a crash in the last 15 minutes.",
            f"count(group {BY_WORKLOAD} ({crashing}))",
            "orange",
        ),
        number("Pods in a loop", "Pods with a container in a restart loop.", f"sum({looping})", "red"),
        number(
            "Pods that cannot start",
            "Pods with a container that the kubelet cannot start.",
            f'sum(crashtail_pods{{{SCOPE}, state="cannot_start"}})',
            "orange",
        ),
        *totals(crashes, recovered),
        number(
            "Pods watched",
            "If this is 0, the other zeros mean nothing: check the agents.",
            f"sum(crashtail_pods{{{SCOPE}}})",
        ),
        bugs("Crashing now", "One row for each bug that crashed in the last 15 minutes.", crashing, "0 crashes"),
        linked(
            rows(
                "Restart loops",
                "The share of each workload's pods that is in a loop.",
                f"sum {BY_WORKLOAD} ({looping}) / {pods}",
                WORKLOAD,
                "Pods looping",
                "percentunit",
                "0 loops",
            )
        ).span(12),
        stacked(
            "Unhealthy pods",
            "Pods that crashed, loop or cannot start.",
            f'sum by (state) (crashtail_pods{{{SCOPE}, state!="ok"}})',
            "{{state}}",
        ),
        bars("Crashes by cause", "Crashes in each step.", crashes, ["cause"]),
        bars("Crashes by workload", "Crashes in each step.", crashes, ["namespace", "workload"]),
        bugs(
            "Crashes in the time range",
            "One row for each bug, including those that have stopped.",
            sightings(f'{SCOPE}, type="crash"', ["cluster", *WORKLOAD]),
            "0 crashes",
        ),
        bugs(
            "Recovered panics in the time range",
            "One row for each bug that its container outlived.",
            sightings(f'{SCOPE}, type="recovered"', ["cluster", *WORKLOAD]),
            "0 recovered panics",
        ),
        lines(
            "Error records",
            "The ten workloads that log the most errors.",
            f"topk(10, sum {BY_WORKLOAD} (rate(crashtail_log_errors_total{{{SCOPE}}}[$__rate_interval])) > 0)",
            "{{namespace}}/{{workload}}",
            "cps",
        ).span(24),
    ]
    variables = [any_of("namespace", 'crashtail_pods{cluster=~"$cluster"}')]
    return board("overview", "What is crashing now, and why.", variables, panels)
