{{- with include "contextloop.appFile" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "contextloop.metadata" (dict "root" $ "component" "app") | nindent 2 }}
data:
  {{ . }}: {{ include "contextloop.appText" $ | toJson }}
{{- end }}
