rule_files: [../chart/rules.yaml]
evaluation_interval: 1m
tests:
  - name: an agent is down after ten minutes, however it is scraped
    interval: 1m
    input_series:
      - series: up{job="crashtail",node="n1"}
        values: 0x15 1x5
      - series: up{job="pods",app_kubernetes_io_name="crashtail",node="n2"}
        values: 0x15 1x5
      - series: up{job="crashtail",node="n3"}
        values: 1x20
      - series: up{job="other",node="n4"}
        values: 0x20
    alert_rule_test:
      - {eval_time: 9m, alertname: CrashtailAgentDown, exp_alerts: []}
      - eval_time: 10m
        alertname: CrashtailAgentDown
        exp_alerts:
          - exp_labels: {severity: warning, node: n1}
            exp_annotations:
              summary: 'The crashtail agent on n1 is down'
              description: 'Prometheus cannot scrape it, so crashes on its node raise no alert.'
          - exp_labels: {severity: warning, node: n2}
            exp_annotations:
              summary: 'The crashtail agent on n2 is down'
              description: 'Prometheus cannot scrape it, so crashes on its node raise no alert.'
      - {eval_time: 16m, alertname: CrashtailAgentDown, exp_alerts: []}

  - name: no agent is scraped
    interval: 1m
    input_series:
      - series: crashtail_build_info
        values: _x15 1x5
    alert_rule_test:
      - {eval_time: 9m, alertname: CrashtailAgentsAbsent, exp_alerts: []}
      - eval_time: 10m
        alertname: CrashtailAgentsAbsent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 'Prometheus scrapes no crashtail agent'
              description: 'No crash in the cluster raises an alert.'
      - {eval_time: 15m, alertname: CrashtailAgentsAbsent, exp_alerts: []}

  - name: a watch that keeps failing alerts, and one that failed once does not
    interval: 1m
    input_series:
      - series: crashtail_api_errors_total{node="n1",operation="watch"}
        values: 0+2x20 40x10
      - series: crashtail_api_errors_total{node="n2",operation="watch"}
        values: 0 5x30
      - series: crashtail_api_errors_total{node="n3",operation="follow"}
        values: 0+2x30
    alert_rule_test:
      - {eval_time: 15m, alertname: CrashtailAgentCannotWatch, exp_alerts: []}
      - eval_time: 16m
        alertname: CrashtailAgentCannotWatch
        exp_alerts:
          - exp_labels: {severity: warning, node: n1}
            exp_annotations:
              summary: 'The crashtail agent on n1 cannot watch pods'
              description: 'It still serves metrics, but learns of crashes late or not at all.'
      - {eval_time: 26m, alertname: CrashtailAgentCannotWatch, exp_alerts: []}

  - name: several crashes without a log alert, and one does not
    interval: 1m
    input_series:
      - series: crashtail_crashes_without_log_total{node="n1"}
        values: 0x59 4x70
      - series: crashtail_crashes_without_log_total{node="n2"}
        values: 0x59 1x70
    alert_rule_test:
      - {eval_time: 64m, alertname: CrashtailCrashesWithoutLog, exp_alerts: []}
      - eval_time: 65m
        alertname: CrashtailCrashesWithoutLog
        exp_alerts:
          - exp_labels: {severity: warning, node: n1}
            exp_annotations:
              summary: 'About 4 crashes on n1 had no log in the last hour'
              description: 'They were counted, but their alerts cannot say why they happened.'
      - {eval_time: 121m, alertname: CrashtailCrashesWithoutLog, exp_alerts: []}

  - name: a scrape job without honor_labels is named
    interval: 1m
    input_series:
      - series: crashtail_pods{job="pods",namespace="crashtail",exported_namespace="shop"}
        values: 1x15 stale
      - series: crashtail_pods{job="crashtail",namespace="shop"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: CrashtailLabelsOverwritten, exp_alerts: []}
      - eval_time: 10m
        alertname: CrashtailLabelsOverwritten
        exp_alerts:
          - exp_labels: {severity: warning, job: pods}
            exp_annotations:
              summary: 'Scrape job pods overwrites crashtail''s labels'
              description: 'Crashes are blamed on the agent''s own namespace. Set honor_labels to true for this job.'
      - {eval_time: 16m, alertname: CrashtailLabelsOverwritten, exp_alerts: []}
