# promtool test rules deploy/tests/*.yaml
#
# Time starts at 0, so a sighting's value is the second at which it happened.
# avg(count_over_time(ALERTS[1d])) is the minutes for which an alert has fired. It falls short
# if the alert flaps, or if it changes identity, which would notify twice.
rule_files: [../chart/rules.yaml]
evaluation_interval: 1m
tests:
  - name: a surge quotes the latest error, stays one alert as that changes, and resolves
    interval: 1m
    input_series:
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r1",state="ok"}
        values: 3x200
      - series: crashtail_log_errors_total{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1"}
        values: 0+12x119 1440+180x30 6852+12x50
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="error",cause="panic",fingerprint="f1",summary="timeout",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: _x120 7200x14 stale
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="error",cause="panic",fingerprint="f2",summary="db is down",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: _x135 8100x60
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailErrorSurge",alertstate="firing"}[1d]))
        eval_time: 200m
        exp_samples: [{value: 22}]
    alert_rule_test:
      - {eval_time: 125m, alertname: CrashtailErrorSurge, exp_alerts: []}
      - eval_time: 140m
        alertname: CrashtailErrorSurge
        exp_alerts:
          - exp_labels: {severity: info, namespace: shop, workload_type: deployment, workload: api}
            exp_annotations:
              summary: 'shop/deployment/api logs 3.0 errors a second: db is down'
              description: 'That is over five times its median of the last three hours. The latest error came from container app.'
              command: 'crashtail why deployment/api -n shop'
      - {eval_time: 155m, alertname: CrashtailErrorSurge, exp_alerts: []}

  - name: a workload that never logged an error has a baseline of zero
    interval: 1m
    input_series:
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r1",state="ok"}
        values: 3x150
      - series: crashtail_log_errors_total{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1"}
        values: _x120 0+120x30
    alert_rule_test:
      - eval_time: 150m
        alertname: CrashtailErrorSurge
        exp_alerts:
          - exp_labels: {severity: info, namespace: shop, workload_type: deployment, workload: api}
            exp_annotations:
              summary: 'shop/deployment/api logs 2.0 errors a second'
              description: 'That is over five times its median of the last three hours.'
              command: 'crashtail why deployment/api -n shop'

  - name: a workload that is always noisy, or has no history yet, raises nothing
    interval: 1m
    input_series:
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r1",state="ok"}
        values: 3x150
      - series: crashtail_log_errors_total{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1"}
        values: 0+6000x150
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="new",node="n1",revision="r1",state="ok"}
        values: _x110 3x40
      - series: crashtail_log_errors_total{namespace="shop",workload_type="deployment",workload="new",container="app",node="n1"}
        values: _x130 0+600x20
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailErrorSurge",alertstate="firing"}[1d]))
        eval_time: 150m
        exp_samples: []

  - name: a short burst raises nothing
    interval: 1m
    input_series:
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r1",state="ok"}
        values: 3x150
      - series: crashtail_log_errors_total{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1"}
        values: 0x120 50000x30
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailErrorSurge",alertstate="firing"}[1d]))
        eval_time: 150m
        exp_samples: []
