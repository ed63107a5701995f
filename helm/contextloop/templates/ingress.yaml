{{- with .Values.gateway.ingress }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "contextloop.metadata" (dict "root" $ "component" "gateway") | nindent 2 }}
  {{- /* Both NGINX controllers refuse a body over 1 MB by default. Other controllers ignore these. */}}
  {{- $limits := dict "nginx.ingress.kubernetes.io/proxy-body-size" "32m" "nginx.org/client-max-body-size" "32m" }}
  annotations: {{ toJson (mergeOverwrite $limits .annotations) }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "contextloop.name" $ }}-gateway
                port: {name: http}
{{- end }}
{{- end }}
