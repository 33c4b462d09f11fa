# Alerts and their incidents. `at` is in seconds, and a window is a minute with no grace.
cases:
  - name: a rising sum fires at the event that crosses the line, and the window goes on
    pipeline: &summing
      sources: &sources {events: {time: .at}}
      steps:
        load: &step
          type: aggregate
          input: events
          group_by: [.key]
          window: {type: tumbling, interval: 1m}
          grace: 0s
          evaluate: {total: {sum: .v}, mean: {avg: .v}}
          alerts: {hot: .total greater_or_equal 90}
    do:
      - send: {events: {at: 1, v: 50}}
      - expect: nothing
      - send: {events: [{at: 2, v: 45}, {at: 3, v: 5}]}
      - expect:
          load: nothing
          load.alerts:
            total: 95
            metadata:
              alert: {name: hot, status: firing, at: 2000, value: 95}
              aggregate: {flush_timestamp: 2000, end_timestamp: 60000}
      - finish
      - expect: {load: {total: 100}, load.alerts: nothing}

  - name: a key fires once in each window, and resolves once
    pipeline: *summing
    do:
      - send: {events: [{at: 1, v: 90}, {at: 2, v: 90}, {at: 61, v: 90}, {at: 121, v: 1}, {at: 181, v: 1}, {at: 241}]}
      - expect:
          load.alerts:
            - {metadata.alert: {status: firing, at: 1000}}
            - {metadata.alert: {status: firing, at: 61000}}
            - {metadata.alert.status: resolved, metadata.aggregate: {end_timestamp: 180000, flush_timestamp: 180000}}

  - name: a sum resolves when its events stop
    pipeline: *summing
    do:
      - send: {events: [{at: 1, key: a, v: 90}, {at: 120, key: clock}]}
      - expect: {load.alerts: [{metadata.alert.status: firing}, {key: a, metadata.alert.status: resolved}]}

  - name: an average is judged at close, at the window's last millisecond
    pipeline: {sources: *sources, steps: {load: {<<: *step, alerts: {hot: .mean greater 90}}}}
    do:
      - send: {events: [{at: 1, key: spike, v: 100}, {at: 2, key: spike, v: 0}, {at: 3, key: high, v: 100}]}
      - expect: nothing
      - finish
      - expect: {load.alerts: {key: high, metadata.aggregate.flush_timestamp: 59999}}

  - name: check forces an alert to be judged at every event, or at close
    pipeline:
      sources: *sources
      steps:
        load:
          <<: *step
          alerts:
            eager: {when: .mean greater 90, check: every_event}
            patient: {when: .total greater 90, check: close}
    do:
      - send: {events: [{at: 1, v: 100}, {at: 2, v: 0}]}
      - expect: {load.alerts: {metadata.alert.name: eager}}
      - finish
      - expect: {load.alerts: {metadata.alert.name: patient}}

  - name: totals of 100, 150 and 226 rise by more than half only the third time
    pipeline: {sources: *sources, steps: {load: {<<: *step, alerts: {jump: .total percent_change_greater 50}}}}
    do:
      - send: {events: [{at: 1, v: 100}, {at: 61, v: 150}]}
      - restart
      - send: {events: {at: 121, v: 226}}
      - finish
      - expect: {load.alerts: {total: 226, metadata.alert: {status: firing, prior: 150}}}

  - name: change is signed, and needs a prior in the window just before that is not 0 for percent
    pipeline:
      sources: *sources
      steps:
        load:
          <<: *step
          alerts: {jump: .mean percent_change_greater 50, fall: .mean value_change_less_or_equal -10}
    do:
      - send:
          events:
            - {at: 1, key: zero, v: 0}
            - {at: 1, key: gap, v: 1}
            - {at: 1, key: negative, v: -10}
            - {at: 1, key: falling, v: 30}
            - {at: 61, key: zero, v: 100}
            - {at: 61, key: negative, v: -4}
            - {at: 61, key: falling, v: 20}
            - {at: 121, key: gap, v: 100}
      - finish
      - expect: {load.alerts: [{key: negative, metadata.alert.name: jump}, {key: falling, metadata.alert.name: fall}]}

  - name: an error ratio fires only with enough events
    pipeline:
      sources: *sources
      steps:
        load:
          <<: *step
          evaluate: {n: {count: {}}, errors: {count: {}, where: .level equal ERROR}, ratio: {expression: .errors / .n}}
          alerts: {failing: {all: [.ratio greater 0.05, .n greater_or_equal 100]}}
    do:
      - {send: {events: [{at: 1, key: busy, level: ERROR}, {at: 1, key: quiet, level: ERROR}]}, times: 6}
      - {send: {events: {at: 2, key: busy, level: INFO}}, times: 94}
      - finish
      - expect: {load.alerts: {key: busy, n: 100, errors: 6, ratio: 0.06}}

  - name: with clear an alert does not flap, and missing data is not recovery
    pipeline:
      sources: *sources
      steps:
        load: {<<: *step, alerts: {hot: {when: .mean greater 90, clear: .mean less 80, repeat: never}}}
    do:
      - send: {events: [{at: 1, v: 91}, {at: 61, v: 89}, {at: 181, v: 92}, {at: 241, v: 79}]}
      - expect: {load.alerts: {mean: 91, metadata.alert.status: firing}}
      - finish
      - expect: {load.alerts: {mean: 79, metadata.alert.status: resolved}}

  - name: for needs windows in a row that are in breach
    pipeline: {sources: *sources, steps: {load: {<<: *step, alerts: {hot: {when: .mean greater 90, for: 2m}}}}}
    do:
      - send: {events: [{at: 1, v: 91}, {at: 61, v: 0}, {at: 121, v: 92}, {at: 181, v: 93}]}
      - expect: {load.alerts: nothing}
      - finish
      - expect: {load.alerts: {mean: 93}}

  - name: an incident survives a restart, fires no second time, and resolves once
    partitions: 2
    pipeline: &once
      sources: *sources
      steps:
        load: {<<: *step, alerts: {hot: {when: .total greater 90, repeat: never}}}
        incidents:
          <<: *step
          input: load.alerts
          set: {incident: .metadata.alert.incident}
          group_by: [.incident]
          window: {type: tumbling, interval: 1h}
          evaluate: {statuses: {collect: .metadata.alert.status}}
          alerts: {}
    do:
      - send: {events: {at: 1, v: 95}}
      - expect: {load.alerts: {metadata.alert.status: firing}}
      - restart
      - send: {events: [{at: 2, v: 95}, {at: 61, v: 95}, {at: 121, v: 1}]}
      - expect: {load.alerts: nothing}
      - restart
      - finish
      - expect:
          load.alerts: {metadata.alert.status: resolved}
          incidents: {statuses: [firing, resolved]}

  - name: an alert that is edited away resolves
    pipeline: *summing
    do:
      - send: {events: {at: 1, v: 95}}
      - expect: {load.alerts: 1}
      - restart: {sources: *sources, steps: {load: {<<: *step, alerts: {}}}}
      - send: {events: {at: 2, v: 5}}
      - finish
      - expect: {load: {total: 100}, load.alerts: {metadata.alert: {status: resolved, reason: removed}}}

  - name: absence fires for a key that stops and for one never seen, repeats, and retires both
    pipeline:
      sources: *sources
      steps:
        load:
          <<: *step
          where: .key exists
          alerts: {silent: {absent: 2m, expect: [a, b], repeat: 5m, forget: 10m}}
    do:
      - send: {events: [{at: 0, key: a}, {at: 119}]}
      - expect: {load.alerts: nothing}
      - send: {events: {at: 130}}
      - expect: {load.alerts: &both [{key: a, metadata.alert.status: firing}, {key: b, metadata.alert.status: firing}]}
      - restart
      - send: {events: {at: 410}}
      - expect: {load.alerts: nothing}
      - send: {events: {at: 430}}
      - expect: {load.alerts: *both}
      - send: {events: {at: 3000}}
      - expect:
          load.alerts:
            - {key: a, metadata.alert: {status: resolved, reason: forgotten}}
            - {key: b, metadata.alert: {status: resolved, reason: forgotten}}

  - name: catching up on ten minutes of heartbeats fires no absence
    partitions: 2
    pipeline: &watching {sources: *sources, steps: {load: {<<: *step, alerts: {silent: {absent: 15s}}}}}
    do:
      - send: {events: {at: 0, key: a}}
      - {send: {events: {at: 0, key: b}}, partition: 1}
      - restart
      - {send: {events: {at: 10, key: a}}, times: 60, every: 10s}
      - {send: {events: {at: 10, key: b}}, times: 60, every: 10s, partition: 1}
      - expect: {load: 20, load.alerts: nothing}

  - name: absence fires when everything falls silent, and resolves when the key is back
    pipeline: *watching
    do:
      - send: {events: {at: 0, key: a}}
      - wait: 30s
      - expect: {load.alerts: {key: a, metadata.alert.status: firing}}
      - send: {events: [{at: 30, key: a}, {at: 31, key: a}]}
      - expect: {load.alerts: {key: a, metadata.alert.status: resolved}}

  - name: the end of the input fires no absence
    pipeline: *watching
    do:
      - send: {events: {at: 0, key: a}}
      - finish
      - expect: {load: 1, load.alerts: nothing}

  - name: a chained step resolves between two breaches, though their windows closed in one batch
    pipeline:
      sources: *sources
      steps:
        load: {<<: *step, alerts: {}}
        again: {<<: *step, input: load, evaluate: {total: {sum: .total}}}
    do:
      - send: {events: [{at: 1, v: 99}, {at: 61, v: 1}, {at: 121, v: 99}, {at: 181, v: 1}, {at: 241, v: 1}]}
      - expect:
          again.alerts:
            - {metadata.alert: {status: firing, at: 59999}}
            - {metadata.alert: {status: resolved, at: 120000}}
            - {metadata.alert: {status: firing, at: 179999}}
            - {metadata.alert: {status: resolved, at: 240000}}

  - name: a chained step expects its keys from its first event on
    pipeline:
      sources: *sources
      steps:
        load: *step
        results: &expecting {<<: *step, input: load, alerts: {silent: {absent: 2m, expect: [a, b], repeat: never}}}
        alarms: {<<: *expecting, input: load.alerts}
    do:
      - send: {events: {at: 1, key: a, v: 90}}
        times: 5
        every: 1m
      - expect:
          results.alerts: {key: b, metadata.alert: {status: firing, at: 179999}}
          alarms.alerts: {key: b, metadata.alert: {status: firing, at: 121000}}
