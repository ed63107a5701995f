{{/* Short enough for the longest suffix. It always holds "contextloop", which the dashboard looks for. */}}
{{- define "contextloop.name" -}}
{{- if and (contains "contextloop" .Release.Name) (le (len .Release.Name) 40) -}}
{{ .Release.Name }}
{{- else if le (len .Release.Name) 28 -}}
{{ .Release.Name }}-contextloop
{{- else -}}
{{ .Release.Name | trunc 22 }}{{ .Release.Name | sha256sum | trunc 6 }}-contextloop
{{- end -}}
{{- end }}

{{/* The templates below take (dict "root" $ "component" NAME), and whatever else their comment names. */}}

{{- define "contextloop.selector" -}}
app.kubernetes.io/name: contextloop
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* labels: more labels. */}}
{{- define "contextloop.metadata" -}}
name: {{ include "contextloop.name" .root }}{{ with .component }}-{{ . }}{{ end }}{{ with .suffix }}-{{ . }}{{ end }}
namespace: {{ .root.Release.Namespace }}
labels:
  {{- include "contextloop.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
  {{- with .labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* A Service that only names pods and lets them be scraped, ready or not. port, portName. */}}
{{- define "contextloop.headlessService" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "contextloop.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "contextloop.selector" . | nindent 4 }}
  ports:
    - {name: {{ .portName | default "http" }}, port: {{ .port | default 8080 }}}
{{- end }}

{{/* A StatefulSet's `data` volume. Claims cannot change in an upgrade, so no version labels. persistence. */}}
{{- define "contextloop.claims" -}}
{{- if .persistence.enabled -}}
persistentVolumeClaimRetentionPolicy:
  whenDeleted: {{ .persistence.whenDeleted }}
  whenScaled: Retain
volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes: [ReadWriteOnce]
      {{- with .persistence.storageClass }}
      storageClassName: {{ . | quote }}
      {{- end }}
      resources:
        requests: {storage: {{ .persistence.size }}}
{{- end }}
{{- end }}
