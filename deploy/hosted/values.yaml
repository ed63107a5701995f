# For a hosted Kafka with a public CA and an API key. It must support transactions and compacted topics.
#   kubectl create secret generic kafka --from-literal=username=KEY --from-literal=password=SECRET
#   kubectl create secret generic contextloop-gateway --from-literal=token="$(openssl rand -hex 16)"
kafka:
  brokers: kafka.example.com:9092
  tls: {enabled: true}
  sasl:
    mechanism: PLAIN  # Some services want SCRAM-SHA-512.
    existingSecret: kafka
# registry: {url: "https://registry.example.com", existingSecret: schema-registry}
topics: {replicas: 3}
gateway:
  auth: {existingSecret: contextloop-gateway}
