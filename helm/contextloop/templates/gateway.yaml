{{- $gateway := .Values.gateway }}
{{- if $gateway.enabled }}
{{- $name := printf "%s-gateway" (include "contextloop.name" .) }}
{{- $this := dict "root" . "component" "gateway" "resources" $gateway.resources "saslSecret" $gateway.saslSecret }}
apiVersion: v1
kind: Service
metadata:
  {{- include "contextloop.metadata" $this | nindent 2 }}
  {{- with $gateway.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $gateway.service.type }}
  selector:
    {{- include "contextloop.selector" $this | nindent 4 }}
  ports:
    - {name: http, port: {{ $gateway.service.port }}, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "contextloop.metadata" $this | nindent 2 }}
spec:
  replicas: {{ $gateway.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "contextloop.selector" $this | nindent 6 }}
  template:
    metadata:
      {{- include "contextloop.podMetadata" $this | nindent 6 }}
    spec:
      terminationGracePeriodSeconds: 30
      {{- include "contextloop.podSpec" $this | nindent 6 }}
      {{- include "contextloop.waitForTopics" $this | nindent 6 }}
      containers:
        - name: gateway
          command:
            - contextloop
            - serve
            - --host=0.0.0.0
            - --port=8080
            - --data=/tmp/gateway
            - {{ ternary "--recall" "--no-recall" $gateway.recall }}
            {{- if not $gateway.auth.enabled }}
            - --no-auth
            - --allowed-hosts=localhost,{{ $name }},{{ $name }}.{{ .Release.Namespace }},{{ $name }}.{{ .Release.Namespace }}.svc,{{ $name }}.{{ .Release.Namespace }}.svc.cluster.local
            {{- end }}
          lifecycle:
            # Requests keep coming until every node has seen the endpoint go.
            preStop:
              sleep: {seconds: 5}
          {{- include "contextloop.probes" $this | nindent 10 }}
          {{- include "contextloop.container" $this | nindent 10 }}
            {{- include "contextloop.variable" (list "ALLOWED_ORIGINS" (join "," $gateway.allowedOrigins)) | indent 12 }}
            {{- with $secret := $gateway.auth.existingSecret }}
            {{- range list "token" "read-tokens" "write-tokens" "admin-tokens" "github-secret" }}
            {{- include "contextloop.secretVariable" (list (upper . | replace "-" "_") $secret . true) | indent 12 }}
            {{- end }}
            {{- end }}
{{- end }}
