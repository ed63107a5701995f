{{- define "contextloop.trialProperties" -}}
node.id=1
process.roles=broker,controller
listeners=PLAINTEXT://0.0.0.0:9092,CONTROLLER://localhost:9093
advertised.listeners=PLAINTEXT://{{ include "contextloop.brokers" . }}
controller.listener.names=CONTROLLER
controller.quorum.voters=1@localhost:9093
# Below the mount, since Kafka takes a volume's lost+found for a topic.
log.dirs=/var/lib/kafka/data/logs
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
{{- end }}

{{- $trial := .Values.trialKafka }}
{{- if $trial.enabled }}
{{- $name := printf "%s-kafka" (include "contextloop.name" .) }}
{{- $properties := include "contextloop.trialProperties" . }}
{{- $this := dict "root" . "component" "kafka" "port" 9092 "portName" "kafka" "persistence" $trial.persistence "checksum" (sha256sum $properties) }}
{{- $volumes := list (dict "name" "config" "configMap" (dict "name" $name)) }}
{{- $_ := set $this "volumes" (ternary $volumes (append $volumes (dict "name" "data" "emptyDir" dict)) $trial.persistence.enabled) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "contextloop.metadata" $this | nindent 2 }}
data:
  server.properties: |
    {{- $properties | nindent 4 }}
---
{{ include "contextloop.headlessService" $this }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "contextloop.metadata" $this | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  selector:
    matchLabels:
      {{- include "contextloop.selector" $this | nindent 6 }}
  template:
    metadata:
      {{- include "contextloop.podMetadata" $this | nindent 6 }}
    spec:
      terminationGracePeriodSeconds: 30
      {{- include "contextloop.podSpec" $this | nindent 6 }}
      containers:
        - name: kafka
          image: {{ quote $trial.image }}
          # The image's own start-up script writes to its root file system.
          command:
            - sh
            - -ec
            - |
              properties=/etc/trial/server.properties
              /opt/kafka/bin/kafka-storage.sh format --ignore-formatted -c $properties -t Y29udGV4dGxvb3AtdHJpYQ
              exec /opt/kafka/bin/kafka-server-start.sh $properties
          env:
            - {name: LOG_DIR, value: /tmp}
            - {name: KAFKA_HEAP_OPTS, value: -Xms256m -Xmx512m}
          ports:
            - {name: kafka, containerPort: 9092}
          readinessProbe:
            tcpSocket: {port: kafka}
            periodSeconds: 2
          resources: {{ toJson $trial.resources }}
          {{- include "contextloop.containerSecurity" $this | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /var/lib/kafka/data}
            - {name: config, mountPath: /etc/trial, readOnly: true}
  {{- include "contextloop.claims" $this | nindent 2 }}
{{- end }}
