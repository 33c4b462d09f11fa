// The tasks of a transform's scripts, in either `language`. A script is a function of
// (runtime, params, doc, state or states, event), and an event's input is [epoch milliseconds, event].

function tasksOf(functions, settings) {
  const { runtime, parse, fromJson, set, forget } = language;
  timeField = settings.time_field;
  language.begin(settings);

  // Each call gets its own params, so that a script cannot keep anything in them.
  const scripts = functions.map((run, at) => {
    const { params, reads_params: readsParams, reads_source: readsSource } = settings.scripts[at];
    const stored = store(fromJson(parse(" " + params)));
    const newParams = params === "{}" ? () => fromJson({}) : () => load(stored);
    return {
      call: (state) => run(runtime, readsParams ? newParams() : null, null, state),
      onEvent(state, input) {
        const timed = parse(input),
          event = timed[1],
          params = readsParams ? newParams() : null;
        if (readsSource) set(params, "_source", fromJson(event));
        return run(runtime, params, language.doc(event, timed[0]), state, event);
      },
      onRow(input) {
        const row = parseJson(input),
          params = newParams();
        for (const name in row) set(params, name, row[name] === null ? null : language.real(row[name]));
        return run(runtime, params);
      },
    };
  });

  const [only] = scripts,
    [init, map, combine, reduce] = scripts;
  const each = (convert) => eachText((input) => (forget(), convert(input)));

  function start(text) {
    forget();
    if (text) return load(text);
    const state = fromJson({});
    init.call(state);
    return state;
  }

  function condition(value) {
    if (typeof value !== "boolean") throw new TypeError("the script must give true or false");
    return value;
  }

  return {
    metric: {
      start,
      step: (state, input) => (map.onEvent(state, input), state),
      result: (state) => reduce.call([combine.call(state) ?? null]),
    },
    bucket_script: each((input) => {
      const value = only.onRow(input);
      return value == null ? null : language.asReal(value);
    }),
    bucket_selector: each((input) => condition(only.onRow(input))),
    event_script: each((input) => only.onEvent(null, input)),
    event_condition: each((input) => condition(only.onEvent(null, input))),
  };
}
