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

# Replace these with your own.
receivers:
  - name: pager
    webhook_configs:
      - url: http://pager.example.com/
  - name: chat
    webhook_configs:
      - url: http://chat.example.com/
