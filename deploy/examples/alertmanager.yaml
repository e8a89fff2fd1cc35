# One incident pages once: only a restart loop is critical, and it mutes the lesser alerts about
# its workload. Merge the route and the inhibit rules into your own configuration.
route:
  receiver: chat
  routes:
    - matchers: ['alertname =~ "Crashtail.*"']
      # With alertname here, a muted alert is not sent again when the loop that muted it resolves.
      group_by: [alertname, cluster, namespace, workload_type, workload]
      group_wait: 30s
      group_interval: 5m
      repeat_interval: 12h
      routes:
        - matchers: ['severity = "critical"']
          receiver: pager

inhibit_rules:
  - source_matchers: ['alertname =~ "CrashtailRestartLoop|CrashtailRepeatedCrashes"']
    target_matchers: ['alertname = "CrashtailWorkloadCrashed"']
    equal: [cluster, namespace, workload_type, workload, container]
  - source_matchers: ['alertname = "CrashtailCronJobFailing"']
    target_matchers: ['alertname = "CrashtailWorkloadCrashed"']
    equal: [cluster, namespace, workload_type, workload]
  - source_matchers: ['alertname =~ "CrashtailRestartLoop|CrashtailRepeatedCrashes|CrashtailCronJobFailing"']
    target_matchers: ['alertname = "CrashtailErrorSurge"']
    equal: [cluster, namespace, workload_type, workload]
  - source_matchers: ['alertname = "CrashtailAgentsAbsent"']
    target_matchers: ['alertname = "CrashtailAgentDown"']
    equal: [cluster]

# The cause is in the annotations, which Alertmanager's default messages leave out.
receivers:
  - name: pager
    pagerduty_configs:
      - routing_key_file: /etc/alertmanager/pagerduty-key
        description: '{{ (index .Alerts 0).Annotations.summary }}'
  - name: chat
    slack_configs:
      - api_url_file: /etc/alertmanager/slack-url
        send_resolved: true
        # Summaries quote logs. Without markup, and with < escaped, a log cannot post a link or a mention.
        mrkdwn_in: [fallback]
        text: |-
          {{ range .Alerts }}{{ .Annotations.summary | reReplaceAll "&" "&amp;" | reReplaceAll "<" "&lt;" }}
          {{ .Annotations.description }}
          {{ .Annotations.command }}
          {{ end }}
