# They cover every scrape job with "contextloop" in its name; the chart narrows them to its release.
# docs/operations.md says what to do about each.
groups:
  - name: contextloop
    rules:
      - alert: ContextLoopStaleContext
        expr: max by (namespace, job, loop) (contextloop_context_age_seconds{job=~".*contextloop.*"}) > 30
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.loop }} loop's context is more than 30 seconds old.
      # A worker that is not running reports no age.
      - alert: ContextLoopProcessDown
        expr: up{job=~".*contextloop.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} does not answer."
      - alert: ContextLoopLag
        expr: sum by (namespace, job, loop) (contextloop_lag_records{job=~".*contextloop.*"}) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.loop }} loop is more than 10,000 records behind.
      - alert: ContextLoopDeadLetters
        expr: >-
          sum by (namespace, job) (increase(contextloop_dead_letters_total{job=~".*contextloop.*"}[10m])) > 0
          or
          sum by (namespace, job) (
            increase(contextloop_bridge_records_total{job=~".*contextloop.*", outcome="dead_letter"}[10m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has refused records."
      - alert: ContextLoopSlowCheckpoints
        expr: >-
          histogram_quantile(0.99, sum by (namespace, job, loop, le) (
            rate(contextloop_checkpoint_seconds_bucket{job=~".*contextloop.*"}[5m])
          )) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.loop }} loop's slowest checkpoints take more than a second.
      - alert: ContextLoopToolDown
        expr: max by (namespace, job, tool) (contextloop_tool_down{job=~".*contextloop.*"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Agents find {{ $labels.tool }} unavailable.
