{{- $options := .Values.grafana.dashboards }}
{{- if $options.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "crashtail.fullname" $ }}-dashboard-{{ base $path | trimSuffix ".json" }}
  namespace: {{ $options.namespace | default (include "crashtail.namespace" $) }}
  labels:
    {{- include "crashtail.labels" (list $ $options.labels) | nindent 4 }}
  {{- with $options.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  crashtail-{{ base $path }}: {{ $.Files.Get $path | quote }}
{{- end }}
{{- end }}
