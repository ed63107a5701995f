image: {repository: registry.example/contextloop}
trialKafka: {enabled: true}
topics: {partitions: 2}
fast: {replicas: 1, persistence: {enabled: false}}
slow: {replicas: 1, persistence: {enabled: false}}
gateway:
  replicas: 1
  auth: {enabled: false}
