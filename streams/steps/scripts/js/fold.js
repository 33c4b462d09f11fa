// The tasks of `aggregateEvent`. The script's top level runs afresh for each event, so its variables keep nothing.

const NO_EVENT_YET = Symbol();

function tasksOf([script]) {
  if (typeof script() !== "function") throw new TypeError("the script must define the function aggregateEvent");
  return {
    fold: {
      start: (text) => (text ? load(text) : NO_EVENT_YET),
      step(accum, input) {
        const event = parseJson(input);
        if (accum === NO_EVENT_YET) return event;
        accum = script()(accum, event, event.metadata ?? {}, {});
        if (typeof accum !== "object" || accum === null || isArray(accum)) {
          throw new TypeError("aggregateEvent must return an object, such as accum");
        }
        return accum;
      },
    },
    results: eachText(load),
  };
}
