# crashtail's recording and alerting rules: a plain Prometheus rule file, which the chart also installs.
#
# - Alerts read gauges where they can: a bad rollout crashes before any counter has a second sample.
# - max_over_time and last_over_time carry an alert across a restart of the agent and the loss of a node.
# - A label set to "" stays readable in the annotations but leaves the alert's identity, so the text
#   can change without a second notification.
# - `a * on (...) group_left (x) (b or on (...) group by (...) (a))` adds b's label x where there is a b.
# - Alerts repeat a recording rule's topk, because its earlier results linger after Prometheus restarts.
# - Each list of labels starts with `cluster`. Pod labels copied for routing go right after it.
groups:
  - name: crashtail.workloads
    rules:
      # The newest sighting of each bug, on any node.
      - record: bug:crashtail_last_seen_timestamp_seconds:newest
        expr: |
          topk by (cluster, namespace, workload_type, workload, container, type, fingerprint) (1,
            max by (cluster, namespace, workload_type, workload, container, type, cause, fingerprint, summary, culprit, image, revision) (
              max_over_time(crashtail_last_seen_timestamp_seconds{type="crash"}[30m]) > time() - 1800
              or
              max_over_time(crashtail_last_seen_timestamp_seconds{type="recovered"}[1h]) > time() - 3600))

      - record: container:crashtail_last_crash_timestamp_seconds:newest
        expr: |
          topk by (cluster, namespace, workload_type, workload, container) (1,
            bug:crashtail_last_seen_timestamp_seconds:newest{type="crash"})

      - record: container:crashtail_last_crash_timestamp_seconds:max
        expr: |
          max by (cluster, namespace, workload_type, workload, container) (container:crashtail_last_crash_timestamp_seconds:newest)

      - record: container:crashtail_restart_loop:sum
        expr: sum by (cluster, namespace, workload_type, workload, container) (crashtail_restart_loop) > 0

      - record: workload:crashtail_pods:sum
        expr: sum by (cluster, namespace, workload_type, workload) (crashtail_pods)

      - record: revision:crashtail_running_timestamp_seconds:max
        expr: time() * group by (cluster, namespace, workload_type, workload, revision) (crashtail_pods{revision!=""})

      # Bugs seen in one revision alone, which took over from an older one in the last two hours.
      # The agent exports a sighting for a day, so "alone" looks back that far.
      - record: bug:crashtail_new_in_revision:group
        expr: |
          group by (cluster, namespace, workload_type, workload, container, type, fingerprint, new) (
            label_replace(bug:crashtail_last_seen_timestamp_seconds:newest, "new", "true", "", "")
            and on (cluster, namespace, workload_type, workload, container, type, fingerprint)
              count by (cluster, namespace, workload_type, workload, container, type, fingerprint) (
                group by (cluster, namespace, workload_type, workload, container, type, fingerprint, revision) (
                  max_over_time(crashtail_last_seen_timestamp_seconds{type=~"crash|recovered"}[2h]))) == 1
            and on (cluster, namespace, workload_type, workload, revision)
              min_over_time(revision:crashtail_running_timestamp_seconds:max[2h])
              > on (cluster, namespace, workload_type, workload) group_left ()
              min by (cluster, namespace, workload_type, workload) (min_over_time(revision:crashtail_running_timestamp_seconds:max[2h])))

      # The value is 1; the labels say what to quote.
      - record: bug:crashtail_details:group
        expr: |
          group without () (bug:crashtail_last_seen_timestamp_seconds:newest)
          * on (cluster, namespace, workload_type, workload, container, type, fingerprint) group_left (new) (
            bug:crashtail_new_in_revision:group
            or on (cluster, namespace, workload_type, workload, container, type, fingerprint)
            group by (cluster, namespace, workload_type, workload, container, type, fingerprint) (bug:crashtail_last_seen_timestamp_seconds:newest))

      - record: container:crashtail_last_crash_details:group
        expr: |
          bug:crashtail_details:group
          and on (cluster, namespace, workload_type, workload, container, type, fingerprint)
          container:crashtail_last_crash_timestamp_seconds:newest

      # The newer of a CronJob's last crash and last success. The agents forget both long before a
      # weekly job runs again, so the rule remembers its own result.
      - record: cronjob:crashtail_outcome_timestamp_seconds:newest
        expr: |
          topk by (cluster, namespace, workload_type, workload) (1,
            max by (cluster, namespace, workload_type, workload, container, type, cause, fingerprint, summary, culprit, image, revision) (
              crashtail_last_seen_timestamp_seconds{workload_type="cronjob", type="crash"}
              or crashtail_last_success_timestamp_seconds{workload_type="cronjob"}
              or max_over_time(cronjob:crashtail_outcome_timestamp_seconds:newest[3h])))
          > time() - 8 * 86400

      # Zero for a workload that has logged no error yet, so that it has a baseline too.
      - record: workload:crashtail_log_errors:rate5m
        expr: |
          sum by (cluster, namespace, workload_type, workload) (rate(crashtail_log_errors_total[5m]))
          or 0 * workload:crashtail_pods:sum

      - alert: CrashtailWorkloadCrashed
        expr: |
          topk by (cluster, namespace, workload_type, workload, container, type, fingerprint) (1, bug:crashtail_details:group)
          and on (cluster, namespace, workload_type, workload, container, type, fingerprint)
          bug:crashtail_last_seen_timestamp_seconds:newest{type="crash"} > time() - 900
        labels: {severity: warning, type: "", cause: "", summary: "", culprit: "", image: "", revision: "", new: ""}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.workload_type }}/{{ $labels.workload }} crashed:
            {{ or $labels.summary $labels.cause }}{{ with $labels.culprit }} in {{ . }}{{ end }}
          description: >-
            Container {{ $labels.container }} ended with cause {{ $labels.cause }}.
            {{- with $labels.image }} Image: {{ . }}.{{ end }}
            {{- if $labels.new }} This bug is new in revision {{ $labels.revision }}.{{ end }}
          command: >-
            crashtail why {{ $labels.workload_type }}/{{ $labels.workload }} -n {{ $labels.namespace }}
            {{- with $labels.fingerprint }} --fingerprint {{ . }}{{ end }}

      - alert: CrashtailRestartLoop
        expr: |
          last_over_time(container:crashtail_restart_loop:sum[5m])
          * on (cluster, namespace, workload_type, workload, container) group_left (cause, fingerprint, summary, culprit, image, revision, new) (
            topk by (cluster, namespace, workload_type, workload, container) (1, container:crashtail_last_crash_details:group)
            or on (cluster, namespace, workload_type, workload, container)
            group without () (last_over_time(container:crashtail_restart_loop:sum[5m])))
          * on (cluster, namespace, workload_type, workload) group_left (pods) (
            count_values by (cluster, namespace, workload_type, workload) ("pods", last_over_time(workload:crashtail_pods:sum[5m]))
            or on (cluster, namespace, workload_type, workload)
            group by (cluster, namespace, workload_type, workload) (last_over_time(container:crashtail_restart_loop:sum[5m])))
        labels: {severity: critical, type: "", cause: "", summary: "", culprit: "", image: "", revision: "", new: "", fingerprint: "", pods: ""}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.workload_type }}/{{ $labels.workload }} is in a restart loop
            ({{ $value }}{{ with $labels.pods }} of {{ . }}{{ end }} pods):
            {{ or $labels.summary $labels.cause "it keeps ending without a crash" }}{{ with $labels.culprit }} in {{ . }}{{ end }}
          description: >-
            Container {{ $labels.container }} ended at least three times in a row{{ with $labels.cause }}, last with cause {{ . }}{{ end }}.
            {{- with $labels.image }} Image: {{ . }}.{{ end }}
            {{- if $labels.new }} This bug is new in revision {{ $labels.revision }}.{{ end }}
          command: >-
            crashtail why {{ $labels.workload_type }}/{{ $labels.workload }} -n {{ $labels.namespace }}
            {{- with $labels.fingerprint }} --fingerprint {{ . }}{{ end }}

      # A loop that no single pod shows, because each crash gets a new pod, perhaps on a new node.
      # The changes() keep out one bad moment that hit many replicas.
      - alert: CrashtailRepeatedCrashes
        expr: |
          (sum by (cluster, namespace, workload_type, workload, container) (increase(crashtail_crashes_total{workload_type!="cronjob"}[1h])) > 2.5)
          * on (cluster, namespace, workload_type, workload, container) group_left (cause, fingerprint, summary, culprit, image, revision, new)
            topk by (cluster, namespace, workload_type, workload, container) (1, container:crashtail_last_crash_details:group)
          and on (cluster, namespace, workload_type, workload, container)
            changes(container:crashtail_last_crash_timestamp_seconds:max[1h]) >= 2
          unless on (cluster, namespace, workload_type, workload, container)
            last_over_time(container:crashtail_restart_loop:sum[1h])
        for: 5m
        labels: {severity: warning, type: "", cause: "", summary: "", culprit: "", image: "", revision: "", new: "", fingerprint: ""}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.workload_type }}/{{ $labels.workload }} crashed
            about {{ printf "%.0f" $value }} times in the last hour:
            {{ or $labels.summary $labels.cause }}{{ with $labels.culprit }} in {{ . }}{{ end }}
          description: >-
            Container {{ $labels.container }} keeps crashing, last with cause {{ $labels.cause }}, though no single pod is in a loop.
            {{- with $labels.image }} Image: {{ . }}.{{ end }}
            {{- if $labels.new }} This bug is new in revision {{ $labels.revision }}.{{ end }}
          command: >-
            crashtail why {{ $labels.workload_type }}/{{ $labels.workload }} -n {{ $labels.namespace }}
            {{- with $labels.fingerprint }} --fingerprint {{ . }}{{ end }}

      # The wait lets the Job's own retries succeed. Where kube-state-metrics runs, deleting the
      # CronJob resolves the alert too.
      - alert: CrashtailCronJobFailing
        expr: |
          topk by (cluster, namespace, workload_type, workload) (1, cronjob:crashtail_outcome_timestamp_seconds:newest)
          and cronjob:crashtail_outcome_timestamp_seconds:newest{type="crash"}
          unless on (namespace, workload, cluster) (
            cronjob:crashtail_outcome_timestamp_seconds:newest
            and on (cluster) kube_namespace_created
            unless on (namespace, workload, cluster) label_replace(kube_cronjob_info, "workload", "$1", "cronjob", "(.*)"))
        for: 10m
        labels: {severity: warning, type: "", cause: "", summary: "", culprit: "", image: "", revision: "", fingerprint: "", container: ""}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.workload_type }}/{{ $labels.workload }} is failing:
            {{ or $labels.summary $labels.cause }}{{ with $labels.culprit }} in {{ . }}{{ end }}
          description: >-
            Container {{ $labels.container }} ended with cause {{ $labels.cause }} at {{ humanizeTimestamp $value }},
            and no run has succeeded since.
            {{- with $labels.image }} Image: {{ . }}.{{ end }}
          command: >-
            crashtail why {{ $labels.workload_type }}/{{ $labels.workload }} -n {{ $labels.namespace }}
            {{- with $labels.fingerprint }} --fingerprint {{ . }}{{ end }}

      - alert: CrashtailPanicRecovered
        expr: |
          topk by (cluster, namespace, workload_type, workload, container, fingerprint) (1,
            bug:crashtail_details:group{type="recovered"})
        labels: {severity: warning, type: "", cause: "", summary: "", culprit: "", image: "", revision: "", new: ""}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.workload_type }}/{{ $labels.workload }} recovered from:
            {{ or $labels.summary $labels.cause }}{{ with $labels.culprit }} in {{ . }}{{ end }}
          description: >-
            Container {{ $labels.container }} kept running, but the request or task that it was handling failed.
            {{- with $labels.image }} Image: {{ . }}.{{ end }}
            {{- if $labels.new }} This bug is new in revision {{ $labels.revision }}.{{ end }}
          command: >-
            crashtail why {{ $labels.workload_type }}/{{ $labels.workload }} -n {{ $labels.namespace }}
            {{- with $labels.fingerprint }} --fingerprint {{ . }}{{ end }}

      # The baseline is a median, which the surge itself does not drag up. It needs an hour of history.
      - alert: CrashtailErrorSurge
        expr: |
          (
            workload:crashtail_log_errors:rate5m > 0.5
              > 5 * quantile_over_time(0.5, workload:crashtail_log_errors:rate5m[3h])
            and workload:crashtail_log_errors:rate5m offset 1h
          )
          * on (cluster, namespace, workload_type, workload) group_left (container, summary) (
            group without () (topk by (cluster, namespace, workload_type, workload) (1,
              max_over_time(crashtail_last_seen_timestamp_seconds{type="error"}[5m])))
            or on (cluster, namespace, workload_type, workload)
            group without () (workload:crashtail_log_errors:rate5m))
        for: 10m
        labels: {severity: info, container: "", summary: ""}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.workload_type }}/{{ $labels.workload }} logs
            {{ printf "%.1f" $value }} errors a second{{ with $labels.summary }}: {{ . }}{{ end }}
          description: >-
            That is over five times its median of the last three hours.
            {{- with $labels.container }} The latest error came from container {{ . }}.{{ end }}
          command: crashtail why {{ $labels.workload_type }}/{{ $labels.workload }} -n {{ $labels.namespace }}

  - name: crashtail.agents
    rules:
      # The second selector finds agents that are scraped through their annotations.
      - alert: CrashtailAgentDown
        expr: max by (cluster, node) (up{job="crashtail"} or up{app_kubernetes_io_name="crashtail"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The crashtail agent on {{ or $labels.node "a node" }} is down
          description: Prometheus cannot scrape it, so crashes on its node raise no alert.

      - alert: CrashtailAgentsAbsent
        expr: absent(crashtail_build_info)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Prometheus scrapes no crashtail agent
          description: No crash in the cluster raises an alert.

      - alert: CrashtailAgentCannotWatch
        expr: sum by (cluster, node) (rate(crashtail_api_errors_total{operation="watch"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The crashtail agent on {{ or $labels.node "a node" }} cannot watch pods
          description: It still serves metrics, but learns of crashes late or not at all.

      - alert: CrashtailCrashesWithoutLog
        expr: sum by (cluster, node) (increase(crashtail_crashes_without_log_total[1h])) > 2.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            About {{ printf "%.0f" $value }} crashes on {{ or $labels.node "a node" }} had no log in the last hour
          description: They were counted, but their alerts cannot say why they happened.

      - alert: CrashtailLabelsOverwritten
        expr: group by (cluster, job) (crashtail_pods{exported_namespace!=""})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Scrape job {{ $labels.job }} overwrites crashtail's labels
          description: Crashes are blamed on the agent's own namespace. Set honor_labels to true for this job.
