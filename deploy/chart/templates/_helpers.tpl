{{- define "crashtail.fullname" -}}
{{- $name := .Values.nameOverride | default .Chart.Name }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "crashtail.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{- define "crashtail.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "crashtail.fullname" .) }}
{{- end }}

{{- define "crashtail.image" -}}
{{- with .Values.image }}
{{- with .registry }}{{ . }}/{{ end }}{{ .repository }}:
{{- kindIs "float64" .tag | ternary (int64 .tag) .tag | default $.Chart.AppVersion }}
{{- with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{/* The name is fixed: agents know each other by it, and never follow each other's logs. */}}
{{- define "crashtail.selectorLabels" -}}
app.kubernetes.io/name: crashtail
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root context, then any maps of further labels. */}}
{{- define "crashtail.labels" -}}
{{- $root := first . }}
{{- $labels := dict "app.kubernetes.io/version" $root.Chart.AppVersion }}
{{- range prepend (rest .) $root.Values.commonLabels }}
{{- $labels = mergeOverwrite $labels (. | default dict) }}
{{- end }}
{{- include "crashtail.selectorLabels" $root | fromYaml | mergeOverwrite $labels | toYaml }}
{{- end }}

{{/* Takes the root context, a switch (true, false or auto) and a kind of the operator's. Empty means no. */}}
{{- define "crashtail.wants" -}}
{{- $switch := index . 1 | toString }}
{{- $served := (first .).Capabilities.APIVersions.Has (print "monitoring.coreos.com/v1/" (last .)) }}
{{- if or (eq $switch "true") (and (eq $switch "auto") $served) }}yes{{ end }}
{{- end }}

{{- define "crashtail.wantsPodMonitor" -}}
{{ include "crashtail.wants" (list . .Values.prometheus.podMonitor.enabled "PodMonitor") }}
{{- end }}

{{/* With the wrong release label the operator ignores an object in silence, so ask it which it wants. */}}
{{- define "crashtail.releaseLabel" -}}
{{- $release := .Values.prometheus.release }}
{{- if and (not $release) (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/Prometheus") }}
{{- range (lookup "monitoring.coreos.com/v1" "Prometheus" "" "").items }}
{{- $release = $release | default (dig "spec" "podMonitorSelector" "matchLabels" "release" "" .) }}
{{- end }}
{{- end -}}
release: {{ $release | default "kube-prometheus-stack" | quote }}
{{- end }}
