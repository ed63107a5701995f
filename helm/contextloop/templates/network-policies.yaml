{{- if .Values.networkPolicy.enabled }}
{{- $release := dict "podSelector" (dict "matchLabels" (include "contextloop.selector" (dict "root" .) | fromYaml)) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "contextloop.metadata" (dict "root" .) | nindent 2 }}
spec:
  {{- toYaml $release | nindent 2 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson (list $release) }}
    {{- with .Values.networkPolicy.monitoringFrom }}
    - from: {{ toJson . }}
      ports: [{port: http}]
    {{- end }}
{{- with .Values.networkPolicy.clientsFrom }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "contextloop.metadata" (dict "root" $ "suffix" "clients") | nindent 2 }}
spec:
  podSelector:
    {{- toYaml $release.podSelector | nindent 4 }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [gateway, kafka]}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson . }}
      ports: [{port: http}, {port: kafka}]
{{- end }}
{{- end }}
