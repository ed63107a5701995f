# Set image.repository, kafka.brokers (or trialKafka.enabled), and gateway.auth. The rest has defaults.

image:
  repository: ""  # No image is published: build deploy/Dockerfile and push it.
  tag: ""  # By default, the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []  # Names of Secrets.

kafka:
  brokers: ""  # host:port, separated by commas.
  namespace: contextloop  # The prefix of every topic and group, and the tenant boundary.
  properties: {}  # Extra librdkafka properties.
  tls:
    enabled: false
    ca: {existingSecret: "", key: ca.crt}  # For a private CA.
    client: {existingSecret: "", certKey: tls.crt, keyKey: tls.key}  # For mutual TLS.
  sasl:
    mechanism: ""  # PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER.
    existingSecret: ""  # With OAUTHBEARER, the username and password are the client's id and secret.
    usernameKey: username  # Empty if the Secret's name is the username, as with Strimzi.
    passwordKey: password
    oauth: {tokenUrl: "", scope: ""}

registry:
  url: ""  # Optional. With it, records use Confluent's framing.
  existingSecret: ""
  usernameKey: username
  passwordKey: password
  ca: {existingSecret: "", key: ca.crt}

topics:
  enabled: true  # A Job creates and verifies them. Without it, run `contextloop topics` yourself.
  partitions: 12  # The most pods that a loop can use. It can never change.
  replicas: 0  # 0 means 3, or as many as there are brokers.
  saslSecret: ""  # Credentials of its own, since the loops need no right to create topics.

# Your own statistics, or agents and tables. Set one of the two. A change rolls the loops' pods.
app:
  stats: []  # Such as {name: spend, type: model_call, window: 24h, sum: payload.usd}.
  python: ""  # The text of a file that uses contextloop.pipeline: --set-file app.python=app.py.

redact: []  # More regular expressions to redact.
shareArguments: []  # Arguments whose values playbooks may show to every agent.
logLevel: info

# The loops. A pod with the default cache stays under 512 MiB, and can use about one core.
fast: &loop
  replicas: 2
  standbys: 0
  cacheMb: 32
  sessionTimeoutSeconds: 30  # How long a lost pod's partitions wait for it. A restart should fit in this.
  terminationGracePeriodSeconds: 60
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 768Mi}
  persistence:
    enabled: true  # Off, each start restores from Kafka.
    size: 10Gi  # Kubernetes refuses to change the size or the class in an upgrade.
    storageClass: ""
    whenDeleted: Retain
  autoscaling:  # By KEDA, on lag. `replicas` is then the least.
    enabled: false
    maxReplicas: 6
    lagThreshold: 10000
slow: *loop

gateway:
  enabled: true
  replicas: 2
  auth:
    # Its keys, each optional: token, read-tokens, write-tokens, admin-tokens, github-secret.
    existingSecret: ""
    enabled: true  # Off, whoever reaches the Service can read, write and erase.
  saslSecret: ""  # Credentials of its own, since it needs fewer rights than the loops.
  allowedOrigins: []
  recall: false  # Needs an image built with the `recall` extra, and 300Mi more.
  resources:
    requests: {cpu: 200m, memory: 256Mi}
    limits: {memory: 1280Mi}  # It holds a mirror at every cap.
  service: {type: ClusterIP, port: 8080, annotations: {}}
  ingress: {enabled: false, className: "", host: "", tlsSecret: "", annotations: {}}

# By name: {sources: [...], replicas: 1, redis: {existingSecret: "", key: url}, saslSecret: "", resources: {}}.
bridges: {}

# For every pod of ours.
pods:
  labels: {}
  annotations: {}
  env: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  serviceAccountName: ""  # Nothing here calls the Kubernetes API, and no token is mounted.
  spreadOver: [kubernetes.io/hostname, topology.kubernetes.io/zone]
  user: 10001  # 0 leaves the choice to the cluster, as OpenShift wants.
  disruptionBudgets: true

# Limits ingress only: where Kafka, a registry and Redis are is not known here. Lists of NetworkPolicyPeer.
networkPolicy:
  enabled: false
  clientsFrom: []  # Who may reach the gateway and the trial Kafka.
  monitoringFrom: []  # Who may scrape.

monitoring:
  serviceMonitor: {enabled: false, labels: {}, interval: 30s}
  prometheusRule: {enabled: false, labels: {}}
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}

# One broker with no replication and no authentication. For trying the chart only.
trialKafka:
  enabled: false
  image: apache/kafka:4.3.1
  resources:
    requests: {cpu: 250m, memory: 768Mi}
    limits: {memory: 1Gi}
  persistence: {enabled: true, size: 5Gi, storageClass: "", whenDeleted: Delete}
