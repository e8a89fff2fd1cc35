# promtool test rules deploy/tests/*.yaml
#
# Time starts at 0, so a sighting's value is the second at which it happened.
# avg(count_over_time(ALERTS[1d])) is the minutes for which an alert has fired. It falls short
# if the alert flaps, or if it changes identity, which would notify twice.
rule_files: [../chart/rules.yaml]
evaluation_interval: 1m
tests:
  - name: a loop gives its share of the pods on all nodes, and resolves five minutes after it ends
    interval: 1m
    input_series:
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: 1x30
      - series: crashtail_restart_loop{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1"}
        values: 0 2x9 0x20
      - series: crashtail_restart_loop{namespace="shop",workload_type="deployment",workload="api",container="app",node="n2"}
        values: 0 1x9 0x20
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r1",state="looping"}
        values: 2x30
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n2",revision="r1",state="looping"}
        values: 1x30
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n2",revision="r1",state="ok"}
        values: 7x30
    alert_rule_test:
      - {eval_time: 0m, alertname: CrashtailRestartLoop, exp_alerts: []}
      - eval_time: 1m
        alertname: CrashtailRestartLoop
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, workload_type: deployment, workload: api, container: app}
            exp_annotations:
              summary: 'shop/deployment/api is in a restart loop (3 of 10 pods): boom in main.f (m.go:7)'
              description: 'Container app ended at least three times in a row, last with cause panic. Image: api:r1.'
              command: 'crashtail why deployment/api -n shop --fingerprint f1'
      - {eval_time: 16m, alertname: CrashtailRestartLoop, exp_alerts: []}

  - name: the share leaves out the pods that a rollout has just replaced
    interval: 1m
    input_series:
      - series: crashtail_restart_loop{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1"}
        values: _ _ 3
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r1",state="ok"}
        values: 3 3 stale
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r2",state="looping"}
        values: _ 3 3
    alert_rule_test:
      - eval_time: 2m
        alertname: CrashtailRestartLoop
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, workload_type: deployment, workload: api, container: app}
            exp_annotations:
              summary: 'shop/deployment/api is in a restart loop (3 of 3 pods): it keeps ending without a crash'
              description: 'Container app ended at least three times in a row.'
              command: 'crashtail why deployment/api -n shop'

  - name: nothing flaps at the five-minute back-off plus a minute of running
    interval: 1m
    input_series:
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: 1x5 361x5 721x5 1081x5 1441x5 1801x5 2161x5 2521x5 2881x5 3241x5 3601x5
      - series: crashtail_restart_loop{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1"}
        values: 1x60
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r1",state="looping"}
        values: 1x60
      - series: crashtail_crashes_total{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",cause="panic"}
        values: 0x5 1x5 2x5 3x5 4x5 5x5 6x5 7x5 8x5 9x5 10x5
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailWorkloadCrashed",alertstate="firing"}[1d]))
        eval_time: 60m
        exp_samples: [{value: 61}]
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailRestartLoop",alertstate="firing"}[1d]))
        eval_time: 60m
        exp_samples: [{value: 61}]
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailRepeatedCrashes",alertstate="firing"}[1d]))
        eval_time: 60m
        exp_samples: []

  - name: a loop stays one alert while its cause alternates
    interval: 1m
    input_series:
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="crash",cause="oom",fingerprint="f2",summary="OOM killed",image="api:r1",revision="r1"}
        values: 1x9 601x9 1201x9 1801x9 2401x9
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: _x5 299x9 899x9 1499x9 2099x9
      - series: crashtail_restart_loop{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1"}
        values: 1x40
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r1",state="looping"}
        values: 1x40
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailRestartLoop",alertstate="firing"}[1d]))
        eval_time: 40m
        exp_samples: [{value: 41}]
    alert_rule_test:
      - eval_time: 12m
        alertname: CrashtailRestartLoop
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, workload_type: deployment, workload: api, container: app}
            exp_annotations:
              summary: 'shop/deployment/api is in a restart loop (1 of 1 pods): OOM killed'
              description: 'Container app ended at least three times in a row, last with cause oom. Image: api:r1.'
              command: 'crashtail why deployment/api -n shop --fingerprint f2'
      - eval_time: 17m
        alertname: CrashtailRestartLoop
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, workload_type: deployment, workload: api, container: app}
            exp_annotations:
              summary: 'shop/deployment/api is in a restart loop (1 of 1 pods): boom in main.f (m.go:7)'
              description: 'Container app ended at least three times in a row, last with cause panic. Image: api:r1.'
              command: 'crashtail why deployment/api -n shop --fingerprint f1'

  - name: an agent that is away for three minutes resolves nothing
    interval: 1m
    input_series:
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: 1x4 301x4 stale _ _ 601x1 901x4
      - series: crashtail_restart_loop{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1"}
        values: 1x9 stale _ _ 1x6
      - series: crashtail_pods{namespace="shop",workload_type="deployment",workload="api",node="n1",revision="r1",state="looping"}
        values: 1x9 stale _ _ 1x6
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailWorkloadCrashed",alertstate="firing"}[1d]))
        eval_time: 19m
        exp_samples: [{value: 20}]
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailRestartLoop",alertstate="firing"}[1d]))
        eval_time: 19m
        exp_samples: [{value: 20}]
    alert_rule_test:
      - eval_time: 12m
        alertname: CrashtailRestartLoop
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, workload_type: deployment, workload: api, container: app}
            exp_annotations:
              summary: 'shop/deployment/api is in a restart loop (1 of 1 pods): boom in main.f (m.go:7)'
              description: 'Container app ended at least three times in a row, last with cause panic. Image: api:r1.'
              command: 'crashtail why deployment/api -n shop --fingerprint f1'

  - name: results that linger from before Prometheus restarted break nothing
    interval: 1m
    input_series:
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: 1x10
      - series: crashtail_restart_loop{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1"}
        values: 1x10
      - series: bug:crashtail_details:group{namespace="shop",workload_type="deployment",workload="api",container="app",type="crash",cause="panic",fingerprint="f1",summary="earlier",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: 1
      - series: container:crashtail_last_crash_details:group{namespace="shop",workload_type="deployment",workload="api",container="app",type="crash",cause="panic",fingerprint="f1",summary="earlier",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: 1
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailWorkloadCrashed",alertstate="firing"}[1d]))
        eval_time: 10m
        exp_samples: [{value: 11}]
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailRestartLoop",alertstate="firing"}[1d]))
        eval_time: 10m
        exp_samples: [{value: 11}]

  - name: a container that keeps exiting with 0 loops without crashing
    interval: 1m
    input_series:
      - series: crashtail_restart_loop{namespace="shop",workload_type="deployment",workload="api",container="app",node="n1"}
        values: 1x10
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailWorkloadCrashed",alertstate="firing"}[1d]))
        eval_time: 10m
        exp_samples: []
    alert_rule_test:
      - eval_time: 5m
        alertname: CrashtailRestartLoop
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, workload_type: deployment, workload: api, container: app}
            exp_annotations:
              summary: 'shop/deployment/api is in a restart loop (1 pods): it keeps ending without a crash'
              description: 'Container app ended at least three times in a row.'
              command: 'crashtail why deployment/api -n shop'

  - name: crashes of replacement pods on different nodes add up, and do not flap at a Job's back-off
    interval: 1m
    input_series:
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="job",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1"}
        values: 1x11 721x11 1441x11 2161x11 2161x60
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="job",workload="api",container="app",node="n2",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1"}
        values: _x6 359x11 1079x11 1799x11 2519x11 2519x60
      - series: crashtail_crashes_total{namespace="shop",workload_type="job",workload="api",container="app",node="n1",cause="panic"}
        values: 0x1 1x9 2x11 3x11 4x72
      - series: crashtail_crashes_total{namespace="shop",workload_type="job",workload="api",container="app",node="n2",cause="panic"}
        values: _x6 0x1 1x9 2x11 3x11 4x72
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailRepeatedCrashes",alertstate="firing"}[1d]))
        eval_time: 100m
        exp_samples: [{value: 55}]
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailRestartLoop",alertstate="firing"}[1d]))
        eval_time: 100m
        exp_samples: []
    alert_rule_test:
      - {eval_time: 16m, alertname: CrashtailRepeatedCrashes, exp_alerts: []}
      - eval_time: 35m
        alertname: CrashtailRepeatedCrashes
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload_type: job, workload: api, container: app}
            exp_annotations:
              summary: 'shop/job/api crashed about 6 times in the last hour: boom in main.f (m.go:7)'
              description: 'Container app keeps crashing, last with cause panic, though no single pod is in a loop. Image: api:r1.'
              command: 'crashtail why job/api -n shop --fingerprint f1'
      - {eval_time: 73m, alertname: CrashtailRepeatedCrashes, exp_alerts: []}

  - name: one bad moment for many replicas is not repeated crashing
    interval: 1m
    input_series:
      - series: crashtail_last_seen_timestamp_seconds{namespace="shop",workload_type="job",workload="api",container="app",node="n1",type="crash",cause="panic",fingerprint="f1",summary="boom",culprit="main.f (m.go:7)",image="api:r1",revision="r1"}
        values: 1x40
      - series: crashtail_crashes_total{namespace="shop",workload_type="job",workload="api",container="app",node="n1",cause="panic"}
        values: 0x1 20x38
    promql_expr_test:
      - expr: avg(count_over_time(ALERTS{alertname="CrashtailRepeatedCrashes",alertstate="firing"}[1d]))
        eval_time: 40m
        exp_samples: []
