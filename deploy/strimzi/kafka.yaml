# Three nodes, each a broker and a controller. Install the Strimzi operator first.
apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata:
  name: nodes
  labels: {strimzi.io/cluster: context}
spec:
  replicas: 3
  roles: [broker, controller]
  storage:
    type: jbod
    volumes:
      - {id: 0, type: persistent-claim, size: 100Gi, kraftMetadata: shared}
---
apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata:
  name: context
spec:
  kafka:
    version: 4.3.1
    listeners:
      - {name: tls, port: 9093, type: internal, tls: true, authentication: {type: scram-sha-512}}
    authorization: {type: simple}
    config:
      auto.create.topics.enable: false
      default.replication.factor: 3
      min.insync.replicas: 2
      offsets.topic.replication.factor: 3
      transaction.state.log.replication.factor: 3
      transaction.state.log.min.isr: 2
  entityOperator:
    userOperator: {}
