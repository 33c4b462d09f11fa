groups:
  - name: streams
    rules:
      - alert: StreamsWorkerDown
        expr: up{job="streams"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The worker at {{ $labels.instance }} does not answer."
      - alert: StreamsWorkerNotReady
        expr: streams_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: {{ $labels.instance }} is not ready; its /readyz says why."
      - alert: StreamsNearlyEverythingFails
        expr: max by (pipeline, node) (streams_failing) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }}: in {{ $labels.node }}, nearly every event is a dead letter."
      - alert: StreamsMessagesLost
        # A worker finds the loss as it starts, so its counter may never be seen at zero.
        expr: |
          streams_lost_messages_total > 0
            unless streams_lost_messages_total == streams_lost_messages_total offset 1h
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }}: Kafka deleted messages of {{ $labels.node }} before they were read."
      - alert: StreamsOutage
        expr: max by (pipeline, node) (streams_outage) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: {{ $labels.node }} is waiting for an outside service."
      - alert: StreamsFallingBehind
        expr: |
          sum by (pipeline, node) (streams_lag_messages) > 100000
            and sum by (pipeline, node) (deriv(streams_lag_messages[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: the lag of {{ $labels.node }} is large and growing."
      - alert: StreamsClockStuck
        # Longer than the default max_hold, after which a slow partition stands aside by itself.
        expr: |
          max by (pipeline, node) (changes(streams_clock_timestamp_seconds[15m])) == 0
            and sum by (pipeline, node) (rate(streams_events_in_total[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: {{ $labels.node }} gets events, but its clock stands still; see streams status."
      - alert: StreamsDeadLetters
        expr: |
          sum by (pipeline, node) (rate(streams_dead_letters_total[10m]))
            > 0.01 * sum by (pipeline, node) (rate(streams_events_in_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}: over 1% of the events of {{ $labels.node }} are dead letters."
