{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "crashtail.fullname" . }}
  namespace: {{ include "crashtail.namespace" . }}
  labels:
    {{- include "crashtail.labels" (list .) | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "crashtail.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: metrics
      from:
        {{- toYaml .Values.networkPolicy.from | nindent 8 }}
  egress:
    {{- toYaml .Values.networkPolicy.egress | nindent 4 }}
{{- end }}
