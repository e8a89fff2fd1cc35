apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "crashtail.fullname" . }}
  namespace: {{ include "crashtail.namespace" . }}
  labels:
    {{- include "crashtail.labels" (list .) | nindent 4 }}
data:
  config.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
