{{- range $name := list "fast" "slow" }}
{{- $loop := get $.Values $name }}
{{- $this := dict "root" $ "component" $name "persistence" $loop.persistence "resources" $loop.resources }}
{{- $_ := set $this "mounts" (list (dict "name" "data" "mountPath" "/var/lib/contextloop")) }}
{{- if not $loop.persistence.enabled }}
{{- $_ := set $this "volumes" (list (dict "name" "data" "emptyDir" dict)) }}
{{- end }}
{{- include "contextloop.mountApp" $this }}
---
{{ include "contextloop.headlessService" $this }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "contextloop.metadata" $this | nindent 2 }}
spec:
  {{- if not $loop.autoscaling.enabled }}
  replicas: {{ $loop.replicas }}
  {{- end }}
  serviceName: {{ include "contextloop.name" $ }}-{{ $name }}
  # In order, each pod would wait for the restore of the one before.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "contextloop.selector" $this | nindent 6 }}
  template:
    metadata:
      {{- include "contextloop.podMetadata" $this | nindent 6 }}
    spec:
      terminationGracePeriodSeconds: {{ $loop.terminationGracePeriodSeconds }}
      {{- include "contextloop.podSpec" $this | nindent 6 }}
      {{- include "contextloop.waitForTopics" $this | nindent 6 }}
      containers:
        - name: worker
          command:
            - contextloop
            - worker
            - {{ $name }}
            - --data=/var/lib/contextloop
            - --health-host=0.0.0.0
            - --health-port=8080
            - --standbys={{ $loop.standbys }}
            - --cache-mb={{ $loop.cacheMb }}
            - --session-timeout={{ $loop.sessionTimeoutSeconds }}
            {{- with $this.app }}
            - --app={{ . }}
            {{- end }}
          {{- include "contextloop.probes" $this | nindent 10 }}
          {{- include "contextloop.container" $this | nindent 10 }}
            {{- include "contextloop.variable" (list "SHARE_ARGUMENTS" (join "," $.Values.shareArguments)) | indent 12 }}
            {{- if not $loop.autoscaling.enabled }}
            # A named pod keeps its partitions over a restart. It would also keep them after a scale-in.
            - name: CONTEXTLOOP_INSTANCE_ID
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            {{- end }}
  {{- include "contextloop.claims" $this | nindent 2 }}
{{- end }}
