{{/* rules.yaml, fitted to the values. */}}
{{- define "crashtail.rules" -}}
{{- $options := .Values.prometheus.rules }}

{{- /* Every list of grouping labels starts with "(cluster, ", so copied pod labels slot in after it. */}}
{{- $kept := "(cluster, " }}
{{- range dig "metrics" "podLabels" list .Values.config }}
{{- if has . (list "alertname" "cluster" "new" "pods" "severity") }}
{{- fail (print "config.metrics.podLabels: the alerts have their own label named " .) }}
{{- end }}
{{- $kept = print $kept (regexReplaceAll "[^a-zA-Z0-9]" . "_") ", " }}
{{- end }}
{{- $file := .Files.Get "rules.yaml" | replace "(cluster, " $kept | fromYaml }}

{{- $unknown := $options.disabled }}
{{- range $group := $file.groups }}
{{- $rules := list }}
{{- range $rule := $group.rules }}
{{- if $rule.alert }}
{{- $_ := mergeOverwrite $rule.labels $options.alertLabels }}
{{- with $options.runbookUrl }}
{{- $_ := set $rule.annotations "runbook_url" (print . "#" (lower $rule.alert)) }}
{{- end }}
{{- if and $.Values.grafana.url $rule.annotations.command }}
{{- $path := "/d/crashtail-workload?var-namespace={{ $labels.namespace }}&var-workload_type={{ $labels.workload_type }}&var-workload={{ $labels.workload }}" }}
{{- $_ := set $rule.annotations "dashboard_url" (print (trimSuffix "/" $.Values.grafana.url) $path) }}
{{- end }}
{{- end }}
{{- if has $rule.alert $options.disabled }}
{{- $unknown = without $unknown $rule.alert }}
{{- else }}
{{- $rules = append $rules $rule }}
{{- end }}
{{- end }}
{{- $_ := set $group "rules" $rules }}
{{- end }}
{{- with $unknown }}
{{- fail (print "prometheus.rules.disabled: no such alert: " (join ", " .)) }}
{{- end }}
{{- toYaml $file }}
{{- end }}
