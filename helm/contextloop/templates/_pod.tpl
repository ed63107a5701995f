{{/* What our pods share. Each takes (dict "root" $ "component" NAME), and whatever else its comment names. */}}

{{/* checksum: of configuration that is not in the pod's own spec. */}}
{{- define "contextloop.podMetadata" -}}
labels:
  {{- toYaml (merge (include "contextloop.selector" . | fromYaml) .root.Values.pods.labels) | nindent 2 }}
{{- with merge (ternary dict (dict "checksum/config" .checksum) (empty .checksum)) .root.Values.pods.annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* volumes: more volumes. */}}
{{- define "contextloop.podSpec" -}}
{{- $pods := .root.Values.pods -}}
automountServiceAccountToken: false
# A Service named contextloop would otherwise set variables that look like our settings.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- with int $pods.user }}
  runAsUser: {{ . }}
  runAsGroup: {{ . }}
  fsGroup: {{ . }}
  fsGroupChangePolicy: OnRootMismatch
  {{- end }}
{{- range $key, $value := pick $pods "nodeSelector" "tolerations" "affinity" "priorityClassName" "serviceAccountName" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with $pods.spreadOver }}
topologySpreadConstraints:
  {{- range . }}
  - maxSkew: 1
    topologyKey: {{ quote . }}
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "contextloop.selector" $ | nindent 8 }}
  {{- end }}
{{- end }}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- with include "contextloop.certificates" .root }}
  - name: tls
    projected:
      defaultMode: 0440
      sources:
        {{- . | nindent 8 }}
  {{- end }}
  {{- with .volumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "contextloop.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* A container of our image, ending in its `env` list. resources, mounts, saslSecret. */}}
{{- define "contextloop.container" -}}
{{- $image := .root.Values.image -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{ include "contextloop.containerSecurity" . }}
resources:
  {{- toYaml (.resources | default (dict "requests" (dict "cpu" "50m" "memory" "128Mi") "limits" (dict "memory" "384Mi"))) | nindent 2 }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- if include "contextloop.certificates" .root }}
  - {name: tls, mountPath: /etc/contextloop/tls, readOnly: true}
  {{- end }}
  {{- with .mounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
env:
  {{- include "contextloop.settings" . | nindent 2 }}
  {{- with .root.Values.pods.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* Without this, a first install would crash until the topics exist, and then sit out the back-off. */}}
{{- define "contextloop.waitForTopics" -}}
initContainers:
  - name: wait-for-topics
    command:
      - sh
      - -c
      - trap 'exit 1' TERM; until contextloop topics --check; do sleep 2; done
    {{- include "contextloop.container" (dict "root" .root) | nindent 4 }}
{{- end }}

{{/* Liveness says that the process turns, never that Kafka is up. It is served all through a restore. */}}
{{- define "contextloop.probes" -}}
ports:
  - {name: http, containerPort: 8080}
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 180
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 10
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 2
  timeoutSeconds: 5
{{- end }}
