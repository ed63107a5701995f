# For the cluster and users beside this file, in the same Kubernetes namespace.
#   kubectl create secret generic contextloop-gateway --from-literal=token="$(openssl rand -hex 16)"
kafka:
  brokers: context-kafka-bootstrap:9093
  tls:
    enabled: true
    ca: {existingSecret: context-cluster-ca-cert}
  sasl:
    mechanism: SCRAM-SHA-512
    existingSecret: contextloop-worker
    usernameKey: ""  # Strimzi names a user's Secret after the user.
topics: {replicas: 3, saslSecret: contextloop-operator}
gateway:
  saslSecret: contextloop-agent
  auth: {existingSecret: contextloop-gateway}
