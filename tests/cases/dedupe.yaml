# `at` is in seconds.
pipeline:
  sources: &sources {rows: {time: .at}}
  steps:
    audits: &audits
      type: dedupe
      input: rows
      key: [.auditable_id, .changes.step_id]
      per: 1h
      only: {all: [.type equal followup, .changes unchanged]}
      id: .id

cases:
  - name: only repeated rows without a change are lost
    do:
      - send:
          rows:
            - &change {id: 1, at: 1, auditable_id: 9, type: followup, changes: {step_id: [4, 5]}}
            - &same {<<: *change, id: 2, changes: {step_id: [5, 5]}}
            - {<<: *same, id: 3}
      - restart
      - send: {rows: [{<<: *same, id: 4}, {<<: *change, id: 5, changes: {step_id: [5, 6]}}]}
      - expect:
          audits: [{id: 1}, {id: 2}, {id: 5}]
          audits.duplicates: [{id: 3, metadata.duplicate_of: 2}, {id: 4, metadata.duplicate_of: 2}]

  - name: events outside `only`, or without a key field, always pass
    do:
      - {send: {rows: [{<<: *same, type: other}, {<<: *same, auditable_id: null}]}, times: 2}
      - expect: {audits: 4, audits.duplicates: nothing}

  - name: a redelivered survivor is dropped but never listed as a duplicate
    do:
      - send: {rows: [*same, *same]}
      - expect: {audits: {id: 2}, audits.duplicates: nothing}

  - name: an event that comes after its period and grace passes
    do:
      - send: {rows: [*same, {<<: *change, at: 3631}, {<<: *same, id: 3}]}
      - expect: {audits: [{id: 2}, {id: 1}, {id: 3}]}

  - name: each kind of period keeps its own events, and exactly a period apart passes
    pipeline:
      sources: *sources
      steps:
        per: {type: dedupe, input: rows, key: .tag, per: 10s}
        within: {type: dedupe, input: rows, key: .tag, within: 10s}
        gap: {type: dedupe, input: rows, key: .tag, gap: 10s}
    do:
      - send: {rows: [{tag: t, at: 8}, {tag: t, at: 12}, {tag: t, at: 17}, {tag: t, at: 18}, {tag: t, at: 28}]}
      - expect:
          per: [{at: 8}, {at: 12}, {at: 28}]
          within: [{at: 8}, {at: 18}, {at: 28}]
          gap: [{at: 8}, {at: 28}]
