{{- /* Combinations that the schema cannot refuse: (list IS_WRONG MESSAGE). */ -}}
{{- $kafka := .Values.kafka }}
{{- $gateway := .Values.gateway }}
{{- $trial := .Values.trialKafka.enabled }}
{{- $oauth := eq $kafka.sasl.mechanism "OAUTHBEARER" }}
{{- $exposed := or $gateway.ingress.enabled (ne $gateway.service.type "ClusterIP") }}
{{- $rules := list
  (list (not .Values.image.repository)
    "image.repository is empty, and no image is published: build deploy/Dockerfile, push it, and name it here")
  (list (not (or $kafka.brokers $trial))
    "there is no Kafka: set kafka.brokers, or trialKafka.enabled=true to try the chart")
  (list (and .Values.app .Values.app.stats .Values.app.python)
    "app.stats and app.python are both set: declare the statistics in the Python file, with app.stat(...)")
  (list (and $trial $kafka.brokers)
    "kafka.brokers and trialKafka.enabled are both set: remove one")
  (list (and $trial (or $kafka.tls.enabled $kafka.sasl.mechanism))
    "the trial Kafka has no TLS or SASL: remove kafka.tls and kafka.sasl, or set kafka.brokers instead")
  (list (and $trial (gt (int .Values.topics.replicas) 1))
    "the trial Kafka has one broker: set topics.replicas to 0 or 1")
  (list (and (not $kafka.tls.enabled) (or $kafka.tls.ca.existingSecret $kafka.tls.client.existingSecret))
    "kafka.tls names a Secret but is off: set kafka.tls.enabled=true")
  (list (ne (empty $kafka.sasl.mechanism) (empty $kafka.sasl.existingSecret))
    "kafka.sasl.mechanism and kafka.sasl.existingSecret go together: set both or neither")
  (list (and (not $kafka.sasl.mechanism) (or .Values.topics.saslSecret $gateway.saslSecret))
    "a saslSecret is set without SASL: set kafka.sasl.mechanism, or remove it")
  (list (eq $oauth (empty $kafka.sasl.oauth.tokenUrl))
    "kafka.sasl.oauth.tokenUrl and the mechanism OAUTHBEARER go together: set both or neither")
  (list (and (not .Values.registry.url) (or .Values.registry.existingSecret .Values.registry.ca.existingSecret))
    "registry names a Secret but no address: set registry.url")
  (list (and $gateway.enabled (eq $gateway.auth.enabled (empty $gateway.auth.existingSecret)))
    "the gateway needs tokens or an opt-out: set either gateway.auth.existingSecret, or gateway.auth.enabled=false")
  (list (and $gateway.enabled $exposed (not $gateway.auth.enabled))
    "the gateway would be open outside the cluster with no tokens: set gateway.auth.enabled=true and gateway.auth.existingSecret")
  (list (and $gateway.ingress.enabled (not (and $gateway.enabled $gateway.ingress.host)))
    "the Ingress leads nowhere: set gateway.enabled=true and gateway.ingress.host")
}}
{{- range $name := list "fast" "slow" }}
{{- $loop := get $.Values $name }}
{{- $most := ternary $loop.autoscaling.maxReplicas $loop.replicas $loop.autoscaling.enabled | int }}
{{- $rules = concat $rules (list
  (list (gt $most (int $.Values.topics.partitions))
    (printf "the %s loop could have %d pods, more than topics.partitions: lower %s.replicas or %s.autoscaling.maxReplicas" $name $most $name $name))
  (list (lt $most (int $loop.replicas))
    (printf "%s.autoscaling.maxReplicas is below %s.replicas: raise it" $name $name))
  (list (ge (int $loop.standbys) (int $loop.replicas))
    (printf "a standby needs another pod: raise %s.replicas above %s.standbys" $name $name))
) }}
{{- end }}
{{- range $name, $bridge := .Values.bridges }}
{{- range $bridge.sources }}
{{- $rules = append $rules (list (and .stream (not $bridge.redis))
  (printf "the bridge %s reads a stream: set bridges.%s.redis.existingSecret to a Secret with Redis's URL" $name $name)) }}
{{- end }}
{{- end }}
{{- $wrong := list }}
{{- range $rules }}
{{- if first . }}
{{- $wrong = append $wrong (last .) }}
{{- end }}
{{- end }}
{{- with uniq $wrong }}
{{- fail (printf "\n- %s" (join "\n- " .)) }}
{{- end }}
