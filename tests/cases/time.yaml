# Clocks, lateness and idleness. `at` is in seconds unless it is written out.
pipeline:
  sources:
    events: {time: .at}
  steps:
    totals: &totals
      type: aggregate
      input: events
      group_by: [.key]
      window: {type: tumbling, interval: 10s}
      grace: 5s
      evaluate: {n: {count: {}}}

cases:
  - name: a time may be ISO 8601 in several spellings, or an epoch in any unit
    do:
      - send:
          events:
            - {at: "2024-03-04T10:00:01Z"}
            - {at: "2024-03-04 10:00:01"}
            - {at: "2024-03-04T10:00:01,5Z"}
            - {at: "2024-03-04T12:00:01.5+02:00"}
            - {at: 1709546401}
            - {at: "1709546401"}
            - {at: 1709546401000}
            - {at: 1709546401000000}
            - {at: 1709546401000000000}
      - finish
      - expect: {totals: [{timestamp: "2024-03-04T10:00:00.000Z", n: 9}]}

  - name: a pattern and a zone read local times
    pipeline:
      sources:
        events: {time: .at, time_format: "dd/MM/yyyy HH:mm:ss", timezone: Europe/Paris}
      steps: {totals: *totals}
    do:
      - {send: {events: {at: "04/03/2024 11:00:01"}}, times: 2, every: 1s}
      - send: {events: {at: yesterday}}
      - finish
      - expect:
          totals: [{timestamp: "2024-03-04T10:00:00.000Z", n: 2}]
          dead_letters: [{step: events, origin.offset: 2, original: '{"at":"yesterday"}'}]

  - name: without a time field an event has the time at which Kafka got it
    start: 2024-03-04T10:00:09Z
    pipeline: {sources: {events: {}}, steps: {totals: *totals}}
    do:
      - send: {events: {}}
      - wait: 1s
      - send: {events: [{}, {}]}
      - finish
      - expect:
          totals: [{timestamp: "2024-03-04T10:00:00.000Z", n: 1}, {timestamp: "2024-03-04T10:00:10.000Z", n: 2}]

  - name: a window closes when the clock passes its end and its grace
    do:
      - send: {events: [{at: 0}, {at: 9.999}, {at: 10}, {at: 14.999}]}
      - expect: nothing
      - send: {events: {at: 15}}
      - expect:
          totals:
            - n: 2
              metadata.aggregate: {start_timestamp: 0, end_timestamp: 10000, flush_timestamp: 15000, event_count: 2}

  - name: an event that `where` rejects still moves the clock
    pipeline:
      sources:
        events: {time: .at, where: .key exists}
      steps: {totals: *totals}
    do:
      - send: {events: [{at: 1, key: a}, {at: 20}]}
      - expect: {totals: [{key: a, n: 1}]}

  - name: the slowest partition decides when a window closes
    partitions: 2
    do:
      - send: {events: [{at: 1, key: a}, {at: 60, key: a}]}
      - expect: nothing
      - {send: {events: {at: 2, key: a}}, partition: 1}
      - restart
      - expect: nothing
      - {send: {events: {at: 15, key: b}}, partition: 1}
      - expect: {totals: [{key: a, n: 2}]}

  - name: the slowest input decides when a window closes
    pipeline:
      sources: {events: {time: .at}, more: {time: .when}}
      steps:
        totals: {<<: *totals, input: [events, more]}
    do:
      - send: {events: [{at: 1}, {at: 60}], more: {when: 2}}
      - expect: nothing
      - send: {more: {when: 15}}
      - expect: {totals: [{n: 2}]}

  - name: one event and then silence give a result within the interval, the grace and the idle timeout
    do:
      - send: {events: {at: 1, key: a}}
      - wait: 20s
      - expect: nothing
      - wait: 7s
      - expect: {totals: [{key: a, n: 1}]}

  - name: quiet and empty partitions hold no window open for ever
    partitions: 4
    do:
      - {send: {events: {at: 0, key: busy}}, times: 46, every: 1s}
      - {send: {events: {at: 3, key: single}}, partition: 1}
      - expect: nothing
      - wait: 13s
      - expect: {totals: [{key: single, n: 1}, {n: 10}, {n: 10}, {n: 10}, {n: 10}]}

  - name: an idle clock goes on from where it stood, and never jumps to today
    do:
      - send: {events: {at: 1}}
      - wait: 14s
      - send: {events: {at: 2}}
      - finish
      - expect: {totals: [{n: 2}]}

  - name: a partition that trickles old events holds a window open only for max_hold
    partitions: 2
    pipeline:
      sources:
        events: {time: .at, max_hold: 6s}
      steps: {totals: *totals}
    do:
      - send: {events: [{at: 1}, {at: 60}]}
      - {send: {events: {at: 2}}, partition: 1}
      - wait: 4s
      - {send: {events: {at: 3}}, partition: 1}
      - expect: nothing
      - wait: 4s
      - expect: {totals: [{n: 3}]}

  - name: an event dated more than a day ahead is a dead letter and makes no other late
    start: 2024-03-04T10:00:09Z
    do:
      - {send: {events: {at: "2024-03-04T10:00:01Z"}}, times: 5}
      - send: {events: {at: "2024-03-05T10:00:10Z"}}
      - restart
      - {send: {events: {at: "2024-03-04T10:00:02Z"}}, times: 10}
      - finish
      - expect:
          totals: [{n: 15}]
          dead_letters: [{origin.offset: 5, reason: {contains: max_future}}]

  - name: an event dated an hour ahead counts in its own window and makes no other late
    start: 2024-03-04T10:00:09Z
    do:
      - send: {events: [{at: "2024-03-04T11:00:00Z"}, {at: "2024-03-04T10:00:02Z"}]}
      - finish
      - expect:
          totals: [{timestamp: "2024-03-04T10:00:00.000Z", n: 1}, {timestamp: "2024-03-04T11:00:00.000Z", n: 1}]

  - name: an event inside the grace counts, and one outside it is a dead letter
    do:
      - send: {events: [{at: 14.999}, {at: 1}, {at: 15}, {at: 2}]}
      - expect:
          totals: [{n: 1}]
          dead_letters: [{step: totals, origin.offset: 3, reason: {contains: late}}]
      - counts: {totals: {late: 1}}

  - name: a late event goes to the late output when something reads that
    pipeline:
      sources: {events: {time: .at}}
      steps: {totals: *totals}
      sinks:
        stragglers: {type: kafka, input: totals.late, topic: stragglers}
    do:
      - send: {events: [{at: 14.999}, {at: 1}, {at: 15}, {at: 2, note: whole}]}
      - expect: {totals: [{n: 1}], stragglers: [{at: 2, note: whole}]}
      - counts: {totals: {late: 1}}

  - name: an event is late by its own partition's clock, though another holds the window open
    partitions: 2
    do:
      - send: {events: [{at: 20}, {at: 1}]}
      - {send: {events: {at: 2}}, partition: 1}
      - finish
      - expect:
          totals: [{timestamp: "1970-01-01T00:00:00.000Z", n: 1}, {timestamp: "1970-01-01T00:00:20.000Z", n: 1}]
          dead_letters: [{origin: {partition: 0, offset: 1}}]

  - name: an event is late for a window that idleness has closed
    do:
      - send: {events: {at: 9}}
      - wait: 20s
      - expect: {totals: [{n: 1}]}
      - restart
      - send: {events: {at: 9}}
      - finish
      - expect: {totals: nothing, dead_letters: [{reason: {contains: late}}]}

  - name: a sliding event counts in each window that it is not late for
    pipeline:
      sources: {events: {time: .at}}
      steps:
        totals: {<<: *totals, window: {type: sliding, interval: 30s, min_duration: 10s}}
    do:
      - send: {events: [{at: 115, key: clock}, {at: 101, key: a}]}
      - finish
      - expect:
          totals:
            - {key: a, metadata.aggregate.end_timestamp: 120000}
            - {key: a, metadata.aggregate.end_timestamp: 130000}
            - {key: clock}
            - {key: clock}
            - {key: clock}

  - name: windows follow event time, however fast the events come
    pipeline:
      sources: {events: {time: .at}}
      steps:
        totals: {<<: *totals, window: {type: tumbling, interval: 1m}, where: .key equal a}
    do:
      - {send: {events: {at: 0, key: a}}, times: 3600, every: 1s}
      - finish
      - expect: {totals: 60}

  - name: a result counts in the next step at its window's last millisecond
    partitions: 2
    pipeline:
      sources: {events: {time: .at}}
      steps:
        totals: *totals
        peaks:
          type: aggregate
          input: totals
          group_by: []
          window: {type: tumbling, interval: 20s}
          grace: 0s
          evaluate: {most: {max: .n}, windows: {count: {}}}
    do:
      - send: {events: [{at: 1, key: a}, {at: 11, key: b}, {at: 19, key: b}, {at: 21, key: a}, {at: 40, key: a}]}
      - {send: {events: {at: 40, key: a}}, partition: 1}
      - expect: {peaks: [{timestamp: "1970-01-01T00:00:00.000Z", most: 2, windows: 2}]}

  - name: an entity takes an event that is two days old, and keeps its latest value
    pipeline:
      sources: {events: {time: .at}}
      steps:
        users:
          type: transform
          input: events
          pivot:
            group_by: {user: {terms: {field: user}}}
            aggregations:
              n: {value_count: {field: plan}}
              first_seen: {min: {field: at}}
              plan: {last: {field: plan}}
    do:
      - send: {events: {at: "2024-03-04T10:00:00Z", user: u, plan: gold}}
      - wait: 2s
      - restart
      - send: {events: {at: "2024-03-02T10:00:00Z", user: u, plan: free}}
      - wait: 2s
      - documents: {users: [{user: u, n: 2, first_seen: "2024-03-02T10:00:00.000Z", plan: gold}]}
