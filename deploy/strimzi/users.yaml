# The least ACLs of docs/security.md, for the namespace `contextloop`.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: contextloop-worker
  labels: {strimzi.io/cluster: context}
spec:
  authentication: {type: scram-sha-512}
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: contextloop., patternType: prefix}
        operations: [Read, Write, DescribeConfigs]
      - resource: {type: group, name: contextloop., patternType: prefix}
        operations: [Read]
      - resource: {type: transactionalId, name: contextloop., patternType: prefix}
        operations: [Write]
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: contextloop-operator
  labels: {strimzi.io/cluster: context}
spec:
  authentication: {type: scram-sha-512}
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: contextloop., patternType: prefix}
        operations: [Create, Read, Write, DescribeConfigs, AlterConfigs]
      - resource: {type: group, name: contextloop., patternType: prefix}
        operations: [Describe]
      - resource: {type: transactionalId, name: contextloop.resend, patternType: literal}
        operations: [Write]
---
# For agents and the gateway, which also reads receipts.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: contextloop-agent
  labels: {strimzi.io/cluster: context}
spec:
  authentication: {type: scram-sha-512}
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: contextloop.events, patternType: literal}
        operations: [Write]
      - resource: {type: topic, name: contextloop.receipts, patternType: literal}
        operations: [Write, Read]
      - resource: {type: topic, name: contextloop.context., patternType: prefix}
        operations: [Read]
      - resource: {type: topic, name: contextloop.schemas, patternType: literal}
        operations: [Read]
      - resource: {type: topic, name: contextloop.observations, patternType: literal}
        operations: [Describe]
      - resource: {type: group, name: contextloop.reader, patternType: literal}
        operations: [Describe]
