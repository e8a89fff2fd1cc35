"""One workload's bugs, causes and revisions over time."""

from grafana_foundation_sdk.builders import dashboard

from panels import bars, board, lines, number, one_of, rows, sightings, stacked, totals

FILTERS = ['cluster=~"$cluster"', 'namespace="$namespace"', 'workload_type="$workload_type"', 'workload="$workload"']
SCOPE = ", ".join(FILTERS)
# Sightings outlive pods, so a Job that is gone can still be chosen.
KNOWN = '__name__=~"crashtail_pods|crashtail_last_seen_timestamp_seconds"'


def build() -> dashboard.Dashboard:
    bugs = sightings(f'{SCOPE}, type=~"crash|recovered"', [])
    pods = f"crashtail_pods{{{SCOPE}}}"
    crashes = f"crashtail_crashes_total{{{SCOPE}}}"
    recovered = f"crashtail_recovered_panics_total{{{SCOPE}}}"
    errors = f"crashtail_log_errors_total{{{SCOPE}}}"
    panels = [
        number("Pods", "The workload's pods on all nodes.", f"sum({pods})"),
        number(
            "Pods in a loop",
            "Pods with a container in a restart loop.",
            f'sum(crashtail_pods{{{SCOPE}, state="looping"}})',
            "red",
        ),
        number("Bugs", "Distinct crashes and recovered panics in the time range.", f"count({bugs})", "orange"),
        *totals(crashes, recovered),
        number("Error records", "Error records in the time range.", f"sum(increase({errors}[$__range]))"),
        rows(
            "Bugs and their last sighting",
            "For a trace, run: crashtail why TYPE/NAME -n NAMESPACE --fingerprint FINGERPRINT",
            bugs,
            ["type", "container", "cause", "summary", "culprit", "revision", "image", "fingerprint"],
            "Last seen",
            "dateTimeFromNow",
            "0 bugs",
        ),
        bars("Crashes by cause", "Crashes in each step.", crashes, ["container", "cause"]),
        stacked(
            "Pods by revision",
            "A rollout shows as one revision giving way to the next.",
            f"sum by (revision, state) ({pods})",
            "{{revision}} {{state}}",
        ),
        stacked(
            "Timeline of bugs",
            "Each bug is drawn for ten minutes after each sighting, with the revision that it was seen in.",
            "group by (fingerprint, revision, cause) "
            f'(crashtail_last_seen_timestamp_seconds{{{SCOPE}, type=~"crash|recovered"}} > time() - 600)',
            "{{cause}} {{fingerprint}} {{revision}}",
        ),
        bars("Recovered panics by container", "Recovered panics in each step.", recovered, ["container"]),
        lines(
            "Error records by container",
            "Records at error level, in containers that are followed.",
            f"sum by (container) (rate({errors}[$__rate_interval]))",
            "{{container}}",
            "cps",
        ),
        rows(
            "Latest error",
            "The latest error record of each container.",
            "1000 * topk by (container) (1, max by (container, summary) "
            f'(crashtail_last_seen_timestamp_seconds{{{SCOPE}, type="error"}}))',
            ["container", "summary"],
            "Last seen",
            "dateTimeFromNow",
            "0 errors",
        ).span(12),
    ]
    variables = [
        one_of(label, f"{{{KNOWN}, {', '.join(FILTERS[:depth])}}}")
        for depth, label in enumerate(["namespace", "workload_type", "workload"], start=1)
    ]
    return board("workload", "One workload's bugs, causes and revisions over time.", variables, panels)
