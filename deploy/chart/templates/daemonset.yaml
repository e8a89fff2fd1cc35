apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "crashtail.fullname" . }}
  namespace: {{ include "crashtail.namespace" . }}
  labels:
    {{- include "crashtail.labels" (list .) | nindent 4 }}
  {{- with .Values.daemonsetAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- $files := eq .Values.source "files" }}
{{- $annotate := .Values.prometheus.scrapeAnnotations | toString }}
spec:
  selector:
    matchLabels:
      {{- include "crashtail.selectorLabels" . | nindent 6 }}
  updateStrategy:
    {{- toYaml .Values.updateStrategy | nindent 4 }}
  template:
    metadata:
      labels:
        {{- include "crashtail.labels" (list . .Values.podLabels) | nindent 8 }}
      annotations:
        checksum/config: {{ toYaml .Values.config | sha256sum }}
        {{- if or (eq $annotate "true") (and (eq $annotate "auto") (not (include "crashtail.wantsPodMonitor" .))) }}
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ .Values.port | quote }}
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "crashtail.serviceAccount" . }}
      enableServiceLinks: false
      securityContext:
        {{- $context := deepCopy .Values.securityContext }}
        {{- if $files }}{{ $_ := set $context "runAsGroup" 0 }}{{ end }}
        {{- toYaml $context | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "affinity" "tolerations" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: crashtail
          image: {{ include "crashtail.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - agent
            - --source={{ .Values.source }}
            - --listen={{ .Values.listenHost }}:{{ .Values.port }}
            - --config=/etc/crashtail/config.yaml
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- range $name, $value := .Values.env }}
            - name: {{ quote $name }}
              value: {{ quote $value }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.port }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.containerSecurityContext | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/crashtail, readOnly: true}
            {{- if $files }}
            - {name: logs, mountPath: /var/log/pods, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "crashtail.fullname" . }}
        {{- if $files }}
        - name: logs
          hostPath:
            path: {{ quote .Values.logDir }}
            type: Directory
        {{- end }}
