# promtool test rules deploy/tests/*.yaml
#
# Time starts at 0, so a sighting's value is the second at which it happened.
# avg(count_over_time(ALERTS[1d])) is the minutes for which an alert has fired. It falls short
# if the alert flaps, or if it changes identity, which would notify twice.
rule_files: [../chart/rules.yaml]
evaluation_interval: 1m
tests:
  - name: a CronJob fails until its next success, long after the agents forgot the crash
    interval: 1m
    input_series:
      - series: crashtail_last_success_timestamp_seconds{namespace="shop",workload_type="cronjob",workload="api",node="n2"}
        values: 1x120 stale _x2758 172800x120 stale
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="cronjob",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1"}
        values: _x5 300x1440 stale
    alert_rule_test:
      - {eval_time: 14m, alertname: CrashtailCronJobFailing, exp_alerts: []}
      - eval_time: 15m
        alertname: CrashtailCronJobFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload_type: cronjob, workload: api}
            exp_annotations:
              summary: 'shop/cronjob/api is failing: boom in main.f (m.go:7)'
              description: 'Container app ended with cause panic at 1970-01-01 00:05:00 +0000 UTC, and no run has succeeded since. Image: api:r1.'
              command: 'crashtail why cronjob/api -n shop --fingerprint f1'
      - eval_time: 47h
        alertname: CrashtailCronJobFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload_type: cronjob, workload: api}
            exp_annotations:
              summary: 'shop/cronjob/api is failing: boom in main.f (m.go:7)'
              description: 'Container app ended with cause panic at 1970-01-01 00:05:00 +0000 UTC, and no run has succeeded since. Image: api:r1.'
              command: 'crashtail why cronjob/api -n shop --fingerprint f1'
      - {eval_time: 48h, alertname: CrashtailCronJobFailing, exp_alerts: []}

  - name: a success is remembered after the agents forgot it, while they still export the crash
    interval: 1m
    input_series:
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="cronjob",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1"}
        values: _x5 300x600
      - series: crashtail_last_success_timestamp_seconds{namespace="shop",workload_type="cronjob",workload="api",node="n2"}
        values: _x60 3600x120 stale
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailCronJobFailing",alertstate="firing"}[1d]))
        eval_time: 10h
        exp_samples: [{value: 45}]

  - name: a retry that succeeds is no failure
    interval: 1m
    input_series:
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="cronjob",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1"}
        values: _x5 300x60
      - series: crashtail_last_success_timestamp_seconds{namespace="shop",workload_type="cronjob",workload="api",node="n2"}
        values: _x7 420x60
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailCronJobFailing",alertstate="firing"}[1d]))
        eval_time: 60m
        exp_samples: []

  - name: deleting the CronJob resolves the alert where kube-state-metrics runs
    interval: 1m
    input_series:
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="cronjob",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1"}
        values: _x5 300x60
      - series: kube_namespace_created{namespace="shop"}
        values: 1x60
      - series: kube_cronjob_info{namespace="shop",cronjob="api"}
        values: 1x30 stale
    alert_rule_test:
      - eval_time: 30m
        alertname: CrashtailCronJobFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload_type: cronjob, workload: api}
            exp_annotations:
              summary: 'shop/cronjob/api is failing: boom in main.f (m.go:7)'
              description: 'Container app ended with cause panic at 1970-01-01 00:05:00 +0000 UTC, and no run has succeeded since. Image: api:r1.'
              command: 'crashtail why cronjob/api -n shop --fingerprint f1'
      - {eval_time: 31m, alertname: CrashtailCronJobFailing, exp_alerts: []}
