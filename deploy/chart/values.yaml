# Build the image from deploy/Dockerfile and push it where your nodes can pull it.
image:
  registry: ""
  repository: crashtail
  # Empty means the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Where logs are read. `api` passes the restricted Pod Security level. `files` keeps log bytes off
# the control plane, and needs a namespace that allows hostPath volumes.
source: api
# With `source: files`, the kubelet's podLogsDir.
logDir: /var/log/pods
# On an IPv6 cluster, "[::]".
listenHost: 0.0.0.0
port: 9723

# The agent's configuration file. docs/configuration.md has every key and its default.
config:
  scope:
    # Empty means all.
    namespaces: []
    excludeNamespaces: []
  metrics:
    # Pod labels to copy onto series and alerts, for routing: [team].
    podLabels: []
  follow: {}
  rules: {}

prometheus:
  # The `release` label by which kube-prometheus-stack selects PodMonitors and PrometheusRules.
  # Empty means the one that the cluster's Prometheus asks for, or else kube-prometheus-stack.
  release: ""
  podMonitor:
    # `auto` means: if the cluster has the Prometheus operator.
    enabled: auto
    additionalLabels: {}
    # Keep it under config.metrics.counterHoldSeconds (90), or increase() misses first crashes.
    interval: 30s
    scrapeTimeout: 10s
    relabelings: []
    metricRelabelings: []
  # The prometheus.io/* pod annotations. `auto` means: if there is no PodMonitor.
  scrapeAnnotations: auto
  rules:
    enabled: auto
    additionalLabels: {}
    # Also write the rules to a ConfigMap, for a Prometheus without the operator.
    configMap: false
    # Names of alerts to leave out.
    disabled: []
    # Labels to set on every alert.
    alertLabels: {}
    # Where your team reads docs/runbooks.md. It gives each alert a runbook_url.
    runbookUrl: ""

grafana:
  # Your Grafana's address. It gives each workload alert a dashboard_url.
  url: ""
  # ConfigMaps for Grafana's dashboard sidecar.
  dashboards:
    enabled: true
    # Empty means the release's namespace.
    namespace: ""
    labels:
      grafana_dashboard: "1"
    annotations: {}

# Measured on a full node: see docs/install.md.
resources:
  requests:
    cpu: 10m
    memory: 24Mi
  # No CPU limit: a throttled agent reads slowly, and a slow reader loses lines.
  limits:
    memory: 64Mi

# A node without an agent has its crashes missed.
tolerations:
  - operator: Exists
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# system-node-critical keeps the agent running on a node that is short of memory.
priorityClassName: ""
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%

securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  # `source: files` runs with group 0 instead, which owns the log files.
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

rbac:
  create: true
serviceAccount:
  create: true
  name: ""
  annotations: {}

networkPolicy:
  enabled: false
  # Who may scrape.
  from:
    - namespaceSelector: {}
      podSelector:
        matchLabels:
          app.kubernetes.io/name: prometheus
  # The agent talks to the API server alone. Add `to` if you know its addresses.
  egress:
    - ports:
        - port: 443
        - port: 6443
        - port: 8443

nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
commonLabels: {}
daemonsetAnnotations: {}
podAnnotations: {}
podLabels: {}
extraArgs: []
env: {}
