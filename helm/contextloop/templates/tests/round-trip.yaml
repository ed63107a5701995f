{{- $this := dict "root" . "component" "test" "labels" .Values.pods.labels }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "contextloop.metadata" $this | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  restartPolicy: Never
  {{- include "contextloop.podSpec" $this | nindent 2 }}
  containers:
    - name: round-trip
      command:
        - sh
        - -ec
        - |
          now=`date +%s`
          contextloop emit fact helm/test "{\"name\": \"tested\", \"value\": $now, \"ttl_seconds\": 600}"
          contextloop context helm/test | grep "tested: $now"
          {{- if .Values.gateway.enabled }}
          python -c "import urllib.request; urllib.request.urlopen('http://{{ include "contextloop.name" . }}-gateway.{{ .Release.Namespace }}.svc:{{ .Values.gateway.service.port }}/readyz', timeout=10)"
          {{- end }}
      {{- include "contextloop.container" $this | nindent 6 }}
