{{- if include "crashtail.wantsPodMonitor" . }}
{{- $monitor := .Values.prometheus.podMonitor }}
{{- $release := include "crashtail.releaseLabel" . | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "crashtail.fullname" . }}
  namespace: {{ include "crashtail.namespace" . }}
  labels:
    {{- include "crashtail.labels" (list . $release $monitor.additionalLabels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "crashtail.selectorLabels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ $monitor.interval }}
      scrapeTimeout: {{ $monitor.scrapeTimeout }}
      # The series describe other pods. With the target's own labels, every crash would be the agent's.
      honorLabels: true
      relabelings:
        - action: labeldrop
          regex: pod|container
        - action: replace
          targetLabel: job
          replacement: crashtail
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
        {{- with $monitor.relabelings }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $monitor.metricRelabelings }}
      metricRelabelings:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
