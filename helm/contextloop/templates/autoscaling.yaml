{{- $kafka := .Values.kafka }}
{{- $sasl := $kafka.sasl }}
{{- $secrets := list }}
{{- range list
  (list "username" $sasl.existingSecret $sasl.usernameKey)
  (list "password" $sasl.existingSecret $sasl.passwordKey)
  (list "ca" $kafka.tls.ca.existingSecret $kafka.tls.ca.key)
  (list "cert" $kafka.tls.client.existingSecret $kafka.tls.client.certKey)
  (list "key" $kafka.tls.client.existingSecret $kafka.tls.client.keyKey)
}}
{{- if and (index . 1) (last .) }}
{{- $secrets = append $secrets (dict "parameter" (first .) "name" (index . 1) "key" (last .)) }}
{{- end }}
{{- end }}
{{- /* KEDA looks brokers up from its own namespace, where a bare Service name means nothing. */}}
{{- $brokers := list }}
{{- range include "contextloop.brokers" . | nospace | splitList "," | compact }}
{{- $brokers = append $brokers (regexReplaceAll "^([A-Za-z0-9-]+)(:[0-9]+)?$" . (printf "${1}.%s.svc${2}" $.Release.Namespace)) }}
{{- end }}
{{- range $name, $topic := dict "fast" "events" "slow" "observations" }}
{{- $loop := get $.Values $name }}
{{- if $loop.autoscaling.enabled }}
{{- $this := dict "root" $ "component" $name }}
{{- $target := printf "%s-%s" (include "contextloop.name" $) $name }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "contextloop.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: {{ $target }}}
  minReplicaCount: {{ $loop.replicas }}
  maxReplicaCount: {{ $loop.autoscaling.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      # Each step makes a pod restore, which raises lag for a while and must not cause the next step.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 120
          policies: [{type: Pods, value: 2, periodSeconds: 180}]
        scaleDown:
          stabilizationWindowSeconds: 900
          policies: [{type: Pods, value: 1, periodSeconds: 600}]
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: {{ join "," $brokers | quote }}
        consumerGroup: {{ $kafka.namespace }}.{{ $name }}
        topic: {{ $kafka.namespace }}.{{ $topic }}
        lagThreshold: {{ int $loop.autoscaling.lagThreshold | quote }}
        offsetResetPolicy: earliest
        tls: {{ ternary "enable" "disable" $kafka.tls.enabled }}
        {{- with $sasl.mechanism }}
        sasl: {{ get (dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512" "OAUTHBEARER" "oauthbearer") . }}
        {{- end }}
      {{- if $secrets }}
      authenticationRef: {name: {{ $target }}}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "contextloop.metadata" $this | nindent 2 }}
spec:
  secretTargetRef: {{ toJson $secrets }}
  {{- $variables := dict }}
  {{- $oauth := eq $sasl.mechanism "OAUTHBEARER" }}
  {{- if and $sasl.mechanism (not $sasl.usernameKey) }}
  {{- $_ := set $variables "username" (ternary "OAUTH_CLIENT_ID" "SASL_USERNAME" $oauth) }}
  {{- end }}
  {{- if $oauth }}
  {{- $_ := set $variables "oauthTokenEndpointUri" "OAUTH_TOKEN_URL" }}
  {{- end }}
  {{- if $sasl.oauth.scope }}
  {{- $_ := set $variables "scopes" "OAUTH_SCOPE" }}
  {{- end }}
  {{- with $variables }}
  env:
    {{- range $parameter, $variable := . }}
    - {parameter: {{ $parameter }}, name: CONTEXTLOOP_{{ $variable }}, containerName: worker}
    {{- end }}
  {{- end }}
      {{- end }}
{{- end }}
{{- end }}
