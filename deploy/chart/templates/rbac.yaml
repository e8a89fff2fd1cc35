{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "crashtail.fullname" . }}
  labels:
    {{- include "crashtail.labels" (list .) | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  {{- if eq .Values.source "api" }}
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  {{- end }}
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "crashtail.fullname" . }}
  labels:
    {{- include "crashtail.labels" (list .) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "crashtail.fullname" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "crashtail.serviceAccount" . }}
    namespace: {{ include "crashtail.namespace" . }}
{{- end }}
