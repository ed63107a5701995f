{{/* The user's app. The values of an earlier release, kept by --reuse-values, have no `app`. */}}

{{- define "contextloop.appFile" -}}
{{- with .Values.app }}{{ if .python }}app.py{{ else if .stats }}app.yaml{{ end }}{{ end -}}
{{- end }}

{{- define "contextloop.appText" -}}
{{- .Values.app.python | default (toYaml (pick .Values.app "stats")) -}}
{{- end }}

{{/* Adds the file to the checksum, mounts and volumes of (dict "root" $ ...), and sets its `app` to the path. */}}
{{- define "contextloop.mountApp" -}}
{{- with $file := include "contextloop.appFile" .root }}
{{- $mount := dict "name" "app" "mountPath" "/etc/contextloop/app" "readOnly" true }}
{{- $volume := dict "name" "app" "configMap" (dict "name" (printf "%s-app" (include "contextloop.name" $.root))) }}
{{- $_ := set $ "app" (printf "%s/%s" $mount.mountPath $file) }}
{{- $_ := set $ "checksum" (include "contextloop.appText" $.root | sha256sum) }}
{{- $_ := set $ "mounts" (append ($.mounts | default list) $mount) }}
{{- $_ := set $ "volumes" (append ($.volumes | default list) $volume) }}
{{- end }}
{{- end }}
