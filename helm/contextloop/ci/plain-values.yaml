image: {repository: registry.example/contextloop}
kafka:
  brokers: kafka.example:9092
  properties: {fetch.max.bytes: 20000000, client.rack: eu 1}
topics: {partitions: 2}
redact: ['ACCT-\d+$', 'pin \d{4}']
app:
  stats:
    - {name: prices, type: fact, by: "prices/{payload.name}", window: 1h, count: true}
shareArguments: [region]
fast: {replicas: 2, standbys: 1}
slow: {replicas: 1}
gateway:
  replicas: 1
  auth: {existingSecret: gateway}
bridges:
  prices:
    sources:
      - topic: prices
        map: {type: fact, subject: "product/{sku}", payload: {name: price, value: "{amount}"}}
