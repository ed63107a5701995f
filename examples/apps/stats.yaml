# contextloop dev --app examples/apps/stats.yaml
stats:
  - name: refund_rate
    type: order_closed
    by: "customer/{payload.customer}"
    window: 1h
    ratio: "payload.status == 'refunded'"
  - {name: spend, type: model_call, window: 24h, sum: payload.usd}  # By the event's subject.
