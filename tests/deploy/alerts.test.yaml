# For `promtool test rules`. Each alert is quiet at first, and fires once its trouble has lasted.
rule_files: [../../deploy/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'contextloop_context_age_seconds{job="contextloop-fast", loop="fast"}', values: 1x10 60+60x20}
      - {series: 'up{job="contextloop-fast", instance="a"}', values: 1x10 0x20}
      - {series: 'up{job="other", instance="b"}', values: 0x30}
      - {series: 'contextloop_lag_records{job="contextloop-fast", loop="fast"}', values: 5x10 20000x20}
      - {series: 'contextloop_dead_letters_total{job="contextloop-fast", loop="fast"}', values: 3x20 4x10}
      - {series: 'contextloop_bridge_records_total{job="contextloop-bridge", outcome="sent"}', values: 0+9x30}
      - {series: 'contextloop_bridge_records_total{job="contextloop-bridge", outcome="dead_letter"}', values: 0x20 1x10}
      - {series: 'contextloop_checkpoint_seconds_bucket{job="contextloop-fast", loop="fast", le="0.1"}', values: 0+60x10 600x20}
      - {series: 'contextloop_checkpoint_seconds_bucket{job="contextloop-fast", loop="fast", le="5"}', values: 0+60x31}
      - {series: 'contextloop_checkpoint_seconds_bucket{job="contextloop-fast", loop="fast", le="+Inf"}', values: 0+60x31}
      - {series: 'contextloop_tool_down{job="contextloop-slow", tool="pay"}', values: _x10 1x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: ContextLoopStaleContext}
      - {eval_time: 10m, alertname: ContextLoopProcessDown}
      - {eval_time: 10m, alertname: ContextLoopLag}
      - {eval_time: 10m, alertname: ContextLoopDeadLetters}
      - {eval_time: 10m, alertname: ContextLoopSlowCheckpoints}
      - {eval_time: 10m, alertname: ContextLoopToolDown}
      - eval_time: 25m
        alertname: ContextLoopStaleContext
        exp_alerts:
          - exp_labels: {severity: critical, job: contextloop-fast, loop: fast}
            exp_annotations: {summary: The fast loop's context is more than 30 seconds old.}
      - eval_time: 25m
        alertname: ContextLoopProcessDown
        exp_alerts:
          - exp_labels: {severity: critical, job: contextloop-fast, instance: a}
            exp_annotations: {summary: a of contextloop-fast does not answer.}
      - eval_time: 25m
        alertname: ContextLoopLag
        exp_alerts:
          - exp_labels: {severity: warning, job: contextloop-fast, loop: fast}
            exp_annotations: {summary: "The fast loop is more than 10,000 records behind."}
      - eval_time: 25m
        alertname: ContextLoopDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, job: contextloop-fast}
            exp_annotations: {summary: contextloop-fast has refused records.}
          - exp_labels: {severity: warning, job: contextloop-bridge}
            exp_annotations: {summary: contextloop-bridge has refused records.}
      - eval_time: 25m
        alertname: ContextLoopSlowCheckpoints
        exp_alerts:
          - exp_labels: {severity: warning, job: contextloop-fast, loop: fast}
            exp_annotations: {summary: The fast loop's slowest checkpoints take more than a second.}
      - eval_time: 25m
        alertname: ContextLoopToolDown
        exp_alerts:
          - exp_labels: {severity: warning, job: contextloop-slow, tool: pay}
            exp_annotations: {summary: Agents find pay unavailable.}
