# Windows and what is worked out in them. `at` is in seconds.
cases:
  - name: sum, minimum, maximum, average and add of two absolute values
    pipeline:
      sources: &sources {events: {time: .at}}
      steps:
        sum: &step {type: aggregate, input: events, window: {type: tumbling, interval: 5m}, evaluate: sum}
        minimum: {<<: *step, evaluate: minimum}
        maximum: {<<: *step, evaluate: maximum}
        average: {<<: *step, evaluate: average}
        add: {<<: *step, evaluate: add}
    do:
      - send:
          events:
            - {at: 1, name: m, kind: absolute, value: {type: counter, value: 120}}
            - {at: 2, name: m, kind: absolute, value: {type: counter, value: 129}}
      - finish
      - expect:
          sum: {value.value: 249}
          minimum: {value.value: 120}
          maximum: {value.value: 129}
          average: {value.value: 124.5}
          add: {value.value: 129}

  - name: add sums counters, unites sets, appends samples and adds buckets
    pipeline: {sources: *sources, steps: {added: {<<: *step, evaluate: add}}}
    do:
      - send:
          events:
            - {at: 1, name: c, kind: incremental, value: {type: counter, value: 10}}
            - {at: 1, name: s, kind: incremental, value: {type: set, value: {values: [a, b]}}}
            - {at: 1, name: d, kind: incremental, value: {type: distribution, value: {samples: [{value: 1, rate: 2}]}}}
            - at: 1
              name: h
              kind: incremental
              value: {type: histogram, value: {buckets: [{upper_limit: 5, count: 2}], count: 2, sum: 3}}
      - restart
      - send:
          events:
            - {at: 2, name: c, kind: incremental, value: {type: counter, value: 13}}
            - {at: 2, name: s, kind: incremental, value: {type: set, value: {values: [b, c]}}}
            - {at: 2, name: d, kind: incremental, value: {type: distribution, value: {samples: [{value: 4, rate: 1}]}}}
            - at: 2
              name: h
              kind: incremental
              value: {type: histogram, value: {buckets: [{upper_limit: 5, count: 1}], count: 1, sum: 4}}
      - finish
      - expect:
          added:
            - {name: c, value: {type: counter, value: 23}}
            - {name: s, value.value.values: [a, b, c]}
            - {name: d, value.value.samples: [{value: 1, rate: 2}, {value: 4, rate: 1}]}
            - {name: h, value.value: {buckets: [{upper_limit: 5, count: 3}], count: 3, sum: 7}}

  - name: set_intersection keeps what every set has
    pipeline: {sources: *sources, steps: {shared: {<<: *step, evaluate: set_intersection}}}
    do:
      - send:
          events:
            - {at: 1, value: {type: set, value: {values: [a, b, c]}}}
            - {at: 2, value: {type: set, value: {values: [b, c, d]}}}
      - finish
      - expect: {shared: {value.value.values: [b, c]}}

  - name: distribution_concatenation appends samples
    pipeline: {sources: *sources, steps: {joined: {<<: *step, evaluate: distribution_concatenation}}}
    do:
      - send:
          events:
            - {at: 1, value: {type: distribution, value: {samples: [{value: 7, rate: 1}]}}}
            - {at: 2, value: {type: distribution, value: {samples: [{value: 3, rate: 5}]}}}
      - finish
      - expect: {joined: {value.value.samples: [{value: 7, rate: 1}, {value: 3, rate: 5}]}}

  - name: a result has its group fields at their own paths, and its window's start
    pipeline: {sources: *sources, steps: {cpu: {<<: *step, group_by: [.app, .tags.cluster], evaluate: average}}}
    do:
      - send:
          events:
            - {at: 1, app: web, tags: {cluster: a, host: x}, value: {type: gauge, value: 90}}
            - {at: 2, app: web, tags.cluster: a, value: {type: gauge, value: "95"}}
            - {at: 3, app: web, tags: {cluster: a}, value: {type: gauge, value: 100}}
            - {at: 330, app: later, value: {type: gauge, value: 1}}
      - expect:
          cpu:
            timestamp: "1970-01-01T00:00:00.000Z"
            app: web
            tags: {cluster: a, host: null}
            value: {type: gauge, value: 95.0}
            metadata:
              aggregate: {start_timestamp: 0, end_timestamp: 300000, flush_timestamp: 330000, event_count: 3}

  - name: 1 and 1.0 are one key, "1" is another, and an object's key order does not matter
    partitions: 2
    pipeline: &counting
      sources: *sources
      steps:
        totals: &totals {<<: *step, group_by: [.key], evaluate: {n: {count: {}}, total: {sum: .amount}}}
    do:
      - send: {events: [{at: 1, key: 1}, {at: 1, key: "1"}, {at: 1, key: {a: 1, b: 2}}, {at: 1}]}
      - {send: {events: [{at: 1, key: 1.0}, {at: 1, key: {b: 2, a: 1}}, {at: 1, key: null}]}, partition: 1}
      - finish
      - expect: {totals: [{key: 1, n: 2}, {key: "1", n: 1}, {key: {a: 1, b: 2}, n: 2}, {key: null, n: 2}]}

  - name: whole sums are exact, a missing value is skipped, and a word is a dead letter
    pipeline: *counting
    do:
      - send: {events: [{at: 1, amount: 9007199254740992}, {at: 1, amount: "1"}, {at: 1}, {at: 1, amount: many}]}
      - finish
      - expect:
          totals: {n: 3, total: 9007199254740993}
          dead_letters: {step: totals, origin.offset: 3}

  - name: a script starts from the first event, and one that it throws on leaves accum as it was
    pipeline:
      sources: *sources
      steps:
        folded:
          <<: *step
          evaluate:
            custom: |
              function aggregateEvent(accum, event) {
                accum.total += event.total
                if (event.total < 0) throw new Error("negative")
                return accum
              }
    do:
      - send: {events: [{at: 1, total: 1, first: true}, {at: 2, total: -50}]}
      - restart
      - send: {events: {at: 3, total: 2, first: false}}
      - finish
      - expect:
          folded: {total: 3, first: true}
          dead_letters: {origin.offset: 1, reason: {contains: negative}}

  - name: named results are top-level fields
    pipeline:
      sources: *sources
      steps:
        requests:
          <<: *step
          window: {type: tumbling, interval: 10s}
          evaluate:
            total: {sum: .bytes}
            per_second: {rate: {}}
            p: {percentiles: {field: .ms, percents: [50]}}
            earliest: {first: .path}
            latest: {last: .path}
            paths: {cardinality: .path}
    do:
      - send:
          events:
            - {at: 5, bytes: 10, ms: 30, path: /b}
            - {at: 1, bytes: 20, ms: 10, path: /a}
            - {at: 5, bytes: 30, ms: 20, path: /a}
      - finish
      - expect: {requests: {total: 60, per_second: 0.3, p: {"50": 20}, earliest: /a, latest: /a, paths: 2}}

  - name: a sliding window starts at every tenth of its interval by default
    pipeline: {sources: *sources, steps: {totals: {<<: *totals, window: {type: sliding, interval: 30m}}}}
    do:
      - send: {events: {at: 3600}}
      - finish
      - expect: {totals: 10}

  - name: fill gives empty windows for a while after a key's last event
    pipeline:
      sources: *sources
      steps:
        totals:
          <<: *totals
          window: {type: tumbling, interval: 1m}
          fill: 2m
          evaluate: {n: {count: {}}, total: {sum: .amount}, most: {max: .amount}}
    do:
      - send: {events: [{at: 1, key: a, amount: 5}, {at: 600, key: clock}]}
      - expect:
          totals:
            - {timestamp: "1970-01-01T00:00:00.000Z", key: a, n: 1, total: 5, most: 5}
            - {timestamp: "1970-01-01T00:01:00.000Z", key: a, n: 0, total: 0, most: null}
            - {timestamp: "1970-01-01T00:02:00.000Z", key: a, n: 0, total: 0, most: null}
      - finish
      - expect: {totals: {key: clock, n: 1}}

  - name: a session closes after a silence, and ends a millisecond after its last event
    pipeline: &sessions
      sources: *sources
      steps:
        visits:
          <<: *totals
          window: {type: session, gap: 60s, max: 120s, end_when: .stage equal end}
          evaluate: {n: {count: {}}, stages: {collect: .stage}}
    do:
      - send: {events: [{at: 10, key: a}, {at: 50, key: a}, {at: 139, key: b}]}
      - expect: nothing
      - send: {events: {at: 141, key: b}}
      - expect: {visits: {key: a, n: 2, metadata.aggregate: {start_timestamp: 10000, end_timestamp: 50001}}}

  - name: a session's events wait out their grace, and then apply in time order
    pipeline: *sessions
    do:
      - send: {events: [{at: 20, stage: end}, {at: 25, stage: again}, {at: 10, stage: start}]}
      - finish
      - expect: {visits: [{n: 2, metadata.aggregate.start_timestamp: 10000}, {n: 1, stages: [again]}]}

  - name: a key that never rests still gives a result at every max
    pipeline: *sessions
    do:
      - {send: {events: {at: 0, key: busy}}, times: 600, every: 1s}
      - expect: {visits: [{n: 120}, {n: 120}, {n: 120}, {n: 120}]}

  - name: a list that has hit its cap says so
    pipeline:
      sources: *sources
      steps:
        totals: {<<: *totals, evaluate: {n: {count: {}}, seen: {collect: {field: .key, limit: 3}}}}
    do:
      - {send: {events: {at: 0, key: a}}, times: 5}
      - finish
      - expect: {totals: {n: 5, seen: [a, a, a], metadata.aggregate.truncated: [{contains: seen}]}}

  - name: tasks whose stages are spread over partitions give one document each
    partitions: 3
    pipeline: *sessions
    do:
      - {send: {events: [{at: 5, key: a, stage: end}, {at: 6, key: b, stage: end}]}, partition: 2}
      - {send: {events: [{at: 1, key: b, stage: start}, {at: 4, key: a, stage: middle}]}, partition: 0}
      - restart
      - {send: {events: [{at: 2, key: a, stage: start}, {at: 3, key: b, stage: middle}]}, partition: 1}
      - finish
      - expect: {visits: [{key: a, stages: [start, middle, end]}, {key: b, stages: [start, middle, end]}]}

  - name: results that are all expressions need no state
    pipeline:
      sources: {events: {time: .at}}
      steps:
        seen:
          type: aggregate
          input: events
          group_by: [.key]
          window: {type: tumbling, interval: 1m}
          evaluate: {up: {expression: 1}}
    do:
      - send: {events: {at: 1, key: a}}
      - finish
      - expect: {seen: {key: a, up: 1}}
