{{- range $name, $bridge := .Values.bridges }}
{{- $config := toYaml (dict "name" $name "sources" $bridge.sources) }}
{{- $this := dict "root" $ "component" (printf "bridge-%s" $name) "checksum" (sha256sum $config) }}
{{- $_ := merge $this (pick $bridge "resources" "saslSecret") }}
{{- $_ := set $this "mounts" (list (dict "name" "config" "mountPath" "/etc/contextloop/bridge" "readOnly" true)) }}
{{- $_ := set $this "volumes" (list (dict "name" "config" "configMap" (dict "name" (printf "%s-%s" (include "contextloop.name" $) $this.component)))) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "contextloop.metadata" $this | nindent 2 }}
data:
  bridge.yaml: |
    {{- $config | nindent 4 }}
---
{{ include "contextloop.headlessService" $this }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "contextloop.metadata" $this | nindent 2 }}
spec:
  replicas: {{ $bridge.replicas | default 1 }}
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
        - name: bridge
          command:
            - contextloop
            - bridge
            - --config=/etc/contextloop/bridge/bridge.yaml
            - --health-host=0.0.0.0
            - --health-port=8080
          {{- include "contextloop.probes" $this | nindent 10 }}
          {{- include "contextloop.container" $this | nindent 10 }}
            {{- with $bridge.redis }}
            {{- include "contextloop.secretVariable" (list "REDIS_URL" .existingSecret (.key | default "url")) | indent 12 }}
            {{- end }}
{{- end }}
