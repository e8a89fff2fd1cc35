{{/* rules.yaml, fitted to the values. */}}
{{- define "crashtail.rules" -}}
{{- $options := .Values.prometheus.rules }}

{{- /* Every list of grouping labels starts with "(cluster, ", so copied pod labels slot in after it. */}}
{{- $kept := "(cluster, " }}
{{- range dig "metrics" "podLabels" list .Values.config }}
{{- $kept = print $kept (regexReplaceAll "^([0-9])" (regexReplaceAll "[^a-zA-Z0-9_]" . "_") "_${1}") ", " }}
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
