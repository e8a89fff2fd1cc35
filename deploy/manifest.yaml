# Written by deploy/render from the chart's defaults, without the dashboards. Do not edit.
---
# Source: crashtail/templates/serviceaccount.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: crashtail
  namespace: crashtail
  labels:
    app.kubernetes.io/instance: crashtail
    app.kubernetes.io/name: crashtail
    app.kubernetes.io/version: 0.1.0
---
# Source: crashtail/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: crashtail
  namespace: crashtail
  labels:
    app.kubernetes.io/instance: crashtail
    app.kubernetes.io/name: crashtail
    app.kubernetes.io/version: 0.1.0
data:
  config.yaml: |
    follow: {}
    metrics:
      podLabels: []
    rules: {}
    scope:
      excludeNamespaces: []
      namespaces: []
---
# Source: crashtail/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crashtail
  labels:
    app.kubernetes.io/instance: crashtail
    app.kubernetes.io/name: crashtail
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Only an event tells a probe kill from any other.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # The way from a pod to its Deployment or CronJob.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
---
# Source: crashtail/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: crashtail
  labels:
    app.kubernetes.io/instance: crashtail
    app.kubernetes.io/name: crashtail
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: crashtail
subjects:
  - kind: ServiceAccount
    name: crashtail
    namespace: crashtail
---
# Source: crashtail/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: crashtail
  namespace: crashtail
  labels:
    app.kubernetes.io/instance: crashtail
    app.kubernetes.io/name: crashtail
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: crashtail
      app.kubernetes.io/instance: "crashtail"
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: crashtail
        app.kubernetes.io/name: crashtail
        app.kubernetes.io/version: 0.1.0
      annotations:
        checksum/config: 0c18e7472fccaea7f92221ae0bbe90a080fdaef9b25a9e2f9a0a6bf16f0b952b
        prometheus.io/scrape: "true"
        prometheus.io/port: "9723"
    spec:
      serviceAccountName: crashtail
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      containers:
        - name: crashtail
          image: "crashtail:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - agent
            - --source=api
            - --listen=0.0.0.0:9723
            - --config=/etc/crashtail/config.yaml
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 9723
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 64Mi
            requests:
              cpu: 10m
              memory: 24Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/crashtail, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: crashtail
