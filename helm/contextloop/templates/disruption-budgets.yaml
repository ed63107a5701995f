{{- if .Values.pods.disruptionBudgets }}
{{- range compact (list "fast" "slow" (ternary "gateway" "" .Values.gateway.enabled)) }}
{{- $this := dict "root" $ "component" . }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "contextloop.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "contextloop.selector" $this | nindent 6 }}
{{- end }}
{{- end }}
