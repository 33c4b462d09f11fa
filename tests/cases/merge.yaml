pipeline:
  sources: {telemetry: {}}
  steps:
    aircraft: {type: merge, input: telemetry}

cases:
  - name: messages of one instant merge, and the later arrival wins
    do:
      - send:
          telemetry:
            - &first
              fwot: FW-LUC
              computeDate: "2010-04-09T00:00:00"
              msg_id: 1234
              samples: [{name: A, value: 1}, {name: C, value: 3}]
            - &second {<<: *first, msg_id: 5678, samples: [{name: B, value: 2}, {name: C, value: 33}]}
      - expect: nothing
      - restart
      - wait: 2s
      - expect:
          aircraft: &merged
            _id: FW-LUC_2010-04-09T00:00:00
            fwot: FW-LUC
            computed_date: "2010-04-09T00:00:00"
            msg_id: 5678
            A: 1
            B: 2
            C: 33
      - counts: {aircraft: {overwrites: 1}}

  - name: a message that comes after the lag updates the document and erases nothing
    do:
      - send: {telemetry: *first}
      - wait: 2s
      - send: {telemetry: *second}
      - wait: 2s
      - expect: {aircraft: 2}
      - documents: {aircraft: *merged}

  - name: a message tagged BIGDATA_NO_AGG gets a document of its own
    do:
      - send: {telemetry: [*first, {<<: *second, tags: [{id: bigdata_no_agg}]}]}
      - finish
      - documents:
          aircraft:
            - {_id: FW-LUC_2010-04-09T00:00:00, A: 1, B: null}
            - {_id: FW-LUC_2010-04-09T00:00:00_5678, A: null, B: 2}

  - name: samples are filed by their own time, and named and typed with care
    do:
      - send:
          telemetry:
            fwot: {reg: FW-LUC}
            computedDate: "2010-04-09T02:00:00+02:00"
            id: 7
            samples:
              - {name: speed, value: "12.5"}
              - {name: code, value: "007"}
              - {name: fwot, value: other}
              - {name: fuel, value: 9, timestamp: "2010-04-09T00:00:00.250"}
      - finish
      - documents:
          aircraft:
            - {_id: FW-LUC_2010-04-09T00:00:00, msg_id: 7, speed: 12.5, code: "007", sample_fwot: other, fuel: null}
            - {_id: FW-LUC_2010-04-09T00:00:00.250, fuel: 9}

  - name: another device's fields are its samples, with the time floored
    pipeline:
      sources: {telemetry: {time: .at}}
      steps:
        aircraft: {type: merge, input: telemetry, entity: .device, samples: fields, resolution: 1s}
    do:
      - send: {telemetry: [{device: d, at: 60.2, lat: 48}, {device: d, at: 60.9, lon: 2}]}
      - finish
      - documents: {aircraft: {_id: d_1970-01-01T00:01:00, lat: 48, lon: 2}}
