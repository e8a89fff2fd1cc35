# For a Prometheus without the operator: merge this into your configuration.
rule_files:
  - ../chart/rules.yaml

scrape_configs:
  - job_name: crashtail
    # Keep it under the agent's counterHoldSeconds (90), or increase() misses first crashes.
    scrape_interval: 30s
    # The series describe other pods. With the target's own labels, every crash would be the agent's.
    honor_labels: true
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - role: pod
            label: app.kubernetes.io/name=crashtail
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: metrics
        action: keep
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: node
