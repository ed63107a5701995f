image: {repository: registry.example/contextloop, tag: "1", pullSecrets: [pull]}
kafka:
  brokers: kafka.example:9093
  tls:
    enabled: true
    ca: {existingSecret: kafka-ca}
  sasl: {mechanism: SCRAM-SHA-512, existingSecret: worker}
topics: {partitions: 2, saslSecret: operator}
fast:
  replicas: 1
  autoscaling: {enabled: true, maxReplicas: 2}
slow: {replicas: 1}
gateway:
  replicas: 1
  auth: {existingSecret: gateway}
  saslSecret: agent
  ingress: {enabled: true, className: nginx, host: context.example, tlsSecret: context-tls}
pods:
  labels: {team: agents}
  annotations: {owner: platform}
  tolerations: [{key: agents, operator: Exists}]
networkPolicy:
  enabled: true
  clientsFrom: [{namespaceSelector: {matchLabels: {team: agents}}}]
  monitoringFrom: [{namespaceSelector: {matchLabels: {team: monitoring}}}]
monitoring:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  prometheusRule: {enabled: true}
  dashboard: {enabled: true}
