{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "contextloop.metadata" (dict "root" . "labels" $monitoring.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "contextloop.selector" (dict "root" .) | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: {{ $monitoring.serviceMonitor.interval }}}
{{- end }}
{{- if $monitoring.prometheusRule.enabled }}
{{- $release := printf "namespace=%q, job=~\"%s-(fast|slow|gateway|bridge-.+)\"" .Release.Namespace (include "contextloop.name" .) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "contextloop.metadata" (dict "root" . "labels" $monitoring.prometheusRule.labels) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "job=~\".*contextloop.*\"" $release | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "contextloop.metadata" (dict "root" . "suffix" "dashboard" "labels" $monitoring.dashboard.labels) | nindent 2 }}
data:
  contextloop.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
