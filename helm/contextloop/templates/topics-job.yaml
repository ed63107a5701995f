{{- /*
Not a hook: before the install it would wait for a trial Kafka that does not exist yet, and after it,
`--wait` would wait for pods that need the topics. A Job cannot be changed, so its name follows its pod.
*/}}
{{- define "contextloop.topicsPod" -}}
metadata:
  {{- include "contextloop.podMetadata" . | nindent 2 }}
spec:
  restartPolicy: OnFailure
  {{- include "contextloop.podSpec" . | nindent 2 }}
  containers:
    - name: topics
      command:
        - contextloop
        - topics
        - --partitions={{ .root.Values.topics.partitions }}
        {{- with int .root.Values.topics.replicas }}
        - --replicas={{ . }}
        {{- end }}
        {{- with .app }}
        - --app={{ . }}
        {{- end }}
      {{- include "contextloop.container" . | nindent 6 }}
{{- end }}

{{- if .Values.topics.enabled }}
{{- $this := dict "root" . "component" "topics" "saslSecret" .Values.topics.saslSecret }}
{{- include "contextloop.mountApp" $this }}
{{- $pod := include "contextloop.topicsPod" $this }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "contextloop.metadata" (set $this "suffix" (sha256sum $pod | trunc 8)) | nindent 2 }}
spec:
  backoffLimit: 20
  template:
    {{- $pod | nindent 4 }}
{{- end }}
