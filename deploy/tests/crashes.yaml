# promtool test rules deploy/tests/*.yaml
#
# Time starts at 0, so a sighting's value is the second at which it happened.
# avg(count_over_time(ALERTS[1d])) is the minutes for which an alert has fired. It falls short
# if the alert flaps, or if it changes identity, which would notify twice.
rule_files: [../chart/rules.yaml]
evaluation_interval: 1m
tests:
  - name: a crash alerts at once and resolves after 15 minutes, though its pod and its agent are gone
    interval: 1m
    input_series:
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: _ 61x2 stale
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailWorkloadCrashed",alertstate="firing"}[1d]))
        eval_time: 40m
        exp_samples: [{value: 16}]
    alert_rule_test:
      - {eval_time: 0m, alertname: CrashtailWorkloadCrashed, exp_alerts: []}
      - eval_time: 1m
        alertname: CrashtailWorkloadCrashed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload_type: deployment, workload: api, container: app, fingerprint: f1}
            exp_annotations:
              summary: 'shop/deployment/api crashed: boom in main.f (m.go:7)'
              description: 'Container app ended with cause panic. Image: api:r1.'
              command: 'crashtail why deployment/api -n shop --fingerprint f1'
      - {eval_time: 17m, alertname: CrashtailWorkloadCrashed, exp_alerts: []}

  - name: one bug is one alert, in the words of its newest sighting
    interval: 1m
    input_series:
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: 1x3 241x3 481x3 721x3 961x3 1201x3 1441x3 1681x3
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n2",type="crash",cause="panic",fingerprint="f1",summary="boom again",culprit="main.f (m.go:7)",image="api:r2",revision="r2"}
        values: _x2 119x3 359x3 599x3 839x3 1079x3 1319x3 1559x3 1799x3
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailWorkloadCrashed",alertstate="firing"}[1d]))
        eval_time: 30m
        exp_samples: [{value: 31}]
    alert_rule_test:
      - eval_time: 3m
        alertname: CrashtailWorkloadCrashed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload_type: deployment, workload: api, container: app, fingerprint: f1}
            exp_annotations:
              summary: 'shop/deployment/api crashed: boom again in main.f (m.go:7)'
              description: 'Container app ended with cause panic. Image: api:r2.'
              command: 'crashtail why deployment/api -n shop --fingerprint f1'

  - name: two bugs are two alerts, and text from logs stays text
    interval: 1m
    input_series:
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="{{ .Value }} <b>$(id)</b>",image="api:r1",revision="r1"}
        values: 1x5
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="crash",cause="oom",fingerprint="f2",image="api:r1",revision="r1"}
        values: 2x5
    alert_rule_test:
      - eval_time: 2m
        alertname: CrashtailWorkloadCrashed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload_type: deployment, workload: api, container: app, fingerprint: f1}
            exp_annotations:
              summary: 'shop/deployment/api crashed: {{ .Value }} <b>$(id)</b>'
              description: 'Container app ended with cause panic. Image: api:r1.'
              command: 'crashtail why deployment/api -n shop --fingerprint f1'
          - exp_labels: {severity: warning, namespace: shop, workload_type: deployment, workload: api, container: app, fingerprint: f2}
            exp_annotations:
              summary: 'shop/deployment/api crashed: oom'
              description: 'Container app ended with cause oom. Image: api:r1.'
              command: 'crashtail why deployment/api -n shop --fingerprint f2'

  - name: an old crash that a new agent finds stays quiet
    interval: 1m
    input_series:
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: _x60 60x5
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailWorkloadCrashed",alertstate="firing"}[1d]))
        eval_time: 65m
        exp_samples: []

  - name: a bug that came with a rollout is new in its revision
    interval: 1m
    input_series:
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r1",state="ok"}
        values: 3x30
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r2",state="crashed"}
        values: _x10 1x20
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r2",revision="r2"}
        values: _x10 600x20
    alert_rule_test:
      - eval_time: 10m
        alertname: CrashtailWorkloadCrashed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload_type: deployment, workload: api, container: app, fingerprint: f1}
            exp_annotations:
              summary: 'shop/deployment/api crashed: boom in main.f (m.go:7)'
              description: 'Container app ended with cause panic. Image: api:r2. This bug is new in revision r2.'
              command: 'crashtail why deployment/api -n shop --fingerprint f1'

  - name: a bug that the previous revision had too is not new
    interval: 1m
    input_series:
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r1",state="ok"}
        values: 3x30
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r2",state="crashed"}
        values: _x10 1x20
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: 1x9 stale
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r2",revision="r2"}
        values: _x10 600x20
    alert_rule_test:
      - eval_time: 20m
        alertname: CrashtailWorkloadCrashed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload_type: deployment, workload: api, container: app, fingerprint: f1}
            exp_annotations:
              summary: 'shop/deployment/api crashed: boom in main.f (m.go:7)'
              description: 'Container app ended with cause panic. Image: api:r2.'
              command: 'crashtail why deployment/api -n shop --fingerprint f1'

  - name: a bug of the revision being replaced is not new
    interval: 1m
    input_series:
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r1",state="ok"}
        values: 3x30
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r2",state="ok"}
        values: _x5 1x25
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: _x10 600x20
    alert_rule_test:
      - eval_time: 10m
        alertname: CrashtailWorkloadCrashed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload_type: deployment, workload: api, container: app, fingerprint: f1}
            exp_annotations:
              summary: 'shop/deployment/api crashed: boom in main.f (m.go:7)'
              description: 'Container app ended with cause panic. Image: api:r1.'
              command: 'crashtail why deployment/api -n shop --fingerprint f1'

  - name: a recovered panic alerts for an hour, and is no crash
    interval: 1m
    input_series:
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="recovered",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: _ 59x90
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailPanicRecovered",alertstate="firing"}[1d]))
        eval_time: 90m
        exp_samples: [{value: 60}]
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailWorkloadCrashed",alertstate="firing"}[1d]))
        eval_time: 90m
        exp_samples: []
    alert_rule_test:
      - {eval_time: 0m, alertname: CrashtailPanicRecovered, exp_alerts: []}
      - eval_time: 1m
        alertname: CrashtailPanicRecovered
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload_type: deployment, workload: api, container: app, fingerprint: f1}
            exp_annotations:
              summary: 'shop/deployment/api recovered from: boom in main.f (m.go:7)'
              description: 'Container app kept running, but the request or task that it was handling failed. Image: api:r1.'
              command: 'crashtail why deployment/api -n shop --fingerprint f1'
      - {eval_time: 61m, alertname: CrashtailPanicRecovered, exp_alerts: []}

  - name: a crash or an error is no recovered panic
    interval: 1m
    input_series:
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: 1x5
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="error",cause="panic",fingerprint="f2",summary="boom",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: 1x5
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailPanicRecovered",alertstate="firing"}[1d]))
        eval_time: 5m
        exp_samples: []

  - name: a healthy workload raises nothing
    interval: 1m
    input_series:
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r1",state="ok"}
        values: 3x200
      - series: crashtail_log_errors_total{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1"}
        values: 0+6x200
      - series: crashtail_build_info
        values: 1x200
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[1d])', eval_time: 200m, exp_samples: []}
