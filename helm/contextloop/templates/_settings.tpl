{{/* The connection settings, as the CONTEXTLOOP_* variables of docs/security.md. */}}

{{- define "contextloop.brokers" -}}
{{- if .Values.trialKafka.enabled -}}
{{ include "contextloop.name" . }}-kafka.{{ .Release.Namespace }}.svc:9092
{{- else -}}
{{ .Values.kafka.brokers }}
{{- end -}}
{{- end }}

{{/* (list NAME VALUE), left out if empty. Kubernetes would expand a lone "$", which regular expressions have. */}}
{{- define "contextloop.variable" -}}
{{- with index . 1 }}
- {name: CONTEXTLOOP_{{ index $ 0 }}, value: {{ toString . | replace "$" "$$" | quote }}}
{{- end }}
{{- end }}

{{/* (list NAME SECRET KEY), and true after them if the key is optional. */}}
{{- define "contextloop.secretVariable" }}
- name: CONTEXTLOOP_{{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 | quote }}, optional: {{ eq (len .) 4 }}}
{{- end }}

{{/* (dict "root" $ "saslSecret" NAME) */}}
{{- define "contextloop.settings" -}}
{{- $values := .root.Values -}}
{{- $tls := $values.kafka.tls -}}
{{- $sasl := $values.kafka.sasl -}}
{{- $registry := $values.registry -}}
{{- $properties := list -}}
{{- range $name, $value := $values.kafka.properties -}}
{{- $text := ternary (int64 $value) $value (kindIs "float64" $value) | toString -}}
{{- $properties = append $properties (printf "%s=%s" $name (quote $text)) -}}
{{- end -}}
- {name: HOME, value: /tmp}
- {name: TMPDIR, value: /tmp}
{{- range list
  (list "BROKERS" (include "contextloop.brokers" .root))
  (list "NAMESPACE" $values.kafka.namespace)
  (list "KAFKA_PROPERTIES" (join " " $properties))
  (list "TLS" $tls.enabled)
  (list "TLS_CA_FILE" (and $tls.ca.existingSecret "/etc/contextloop/tls/ca.crt"))
  (list "TLS_CERT_FILE" (and $tls.client.existingSecret "/etc/contextloop/tls/tls.crt"))
  (list "TLS_KEY_FILE" (and $tls.client.existingSecret "/etc/contextloop/tls/tls.key"))
  (list "SASL_MECHANISM" $sasl.mechanism)
  (list "OAUTH_TOKEN_URL" $sasl.oauth.tokenUrl)
  (list "OAUTH_SCOPE" $sasl.oauth.scope)
  (list "REGISTRY_URL" $registry.url)
  (list "REGISTRY_CA_FILE" (and $registry.ca.existingSecret "/etc/contextloop/tls/registry-ca.crt"))
  (list "REDACT" (join "\n" $values.redact))
  (list "LOG_LEVEL" $values.logLevel)
}}
{{- include "contextloop.variable" . }}
{{- end }}
{{- if $sasl.mechanism }}
{{- $secret := .saslSecret | default $sasl.existingSecret }}
{{- $oauth := eq $sasl.mechanism "OAUTHBEARER" }}
{{- $username := ternary "OAUTH_CLIENT_ID" "SASL_USERNAME" $oauth }}
{{- if $sasl.usernameKey }}
{{- include "contextloop.secretVariable" (list $username $secret $sasl.usernameKey) }}
{{- else }}
{{- include "contextloop.variable" (list $username $secret) }}
{{- end }}
{{- include "contextloop.secretVariable" (list (ternary "OAUTH_CLIENT_SECRET" "SASL_PASSWORD" $oauth) $secret $sasl.passwordKey) }}
{{- end }}
{{- with $registry.existingSecret }}
{{- include "contextloop.secretVariable" (list "REGISTRY_USERNAME" . $registry.usernameKey) }}
{{- include "contextloop.secretVariable" (list "REGISTRY_PASSWORD" . $registry.passwordKey) }}
{{- end }}
{{- end }}

{{/* The sources of the `tls` volume; empty if there are none. */}}
{{- define "contextloop.certificates" -}}
{{- $tls := .Values.kafka.tls -}}
{{- range list
  (list $tls.ca.existingSecret $tls.ca.key "ca.crt")
  (list $tls.client.existingSecret $tls.client.certKey "tls.crt")
  (list $tls.client.existingSecret $tls.client.keyKey "tls.key")
  (list .Values.registry.ca.existingSecret .Values.registry.ca.key "registry-ca.crt")
}}
{{- if first . }}
- secret: {name: {{ first . | quote }}, items: [{key: {{ index . 1 | quote }}, path: {{ last . }}}]}
{{- end }}
{{- end }}
{{- end }}
