{{- if include "crashtail.wants" (list . .Values.prometheus.rules.enabled "PrometheusRule") }}
{{- $release := include "crashtail.releaseLabel" . | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "crashtail.fullname" . }}
  namespace: {{ include "crashtail.namespace" . }}
  labels:
    {{- include "crashtail.labels" (list . $release .Values.prometheus.rules.additionalLabels) | nindent 4 }}
spec:
  {{- include "crashtail.rules" . | nindent 2 }}
{{- end }}
{{- if .Values.prometheus.rules.configMap }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "crashtail.fullname" . }}-rules
  namespace: {{ include "crashtail.namespace" . }}
  labels:
    {{- include "crashtail.labels" (list . .Values.prometheus.rules.additionalLabels) | nindent 4 }}
data:
  crashtail.yaml: |
    {{- include "crashtail.rules" . | nindent 4 }}
{{- end }}
