// Runs a task over a batch. A job is one stored state and its inputs; a task says how to
// `start` a state, `step` it by one input, and `finish` it as text.
//
// No state is copied while all goes well. When an input fails, the job returns to its last text and
// replays the inputs since, so each failure costs one load and one store, and each input is replayed once.
//
// All progress is kept outside `work`, because running out of time ends that call without a `catch`.

const SEPARATOR = "\x1e";
const now = performance.now.bind(performance);
const NOT_LOADED = Symbol();

function batchRunner(tasks, limits) {
  let task, inputs, sizes, texts, job, text, outputs, failures;
  // The job's inputs from..to are in hand, `at` is the next, and `later` stacks the spans that follow.
  let state, from, at, to, later, jobEnd;

  function begin(name, sizesJson, statesText, inputsText) {
    task = tasks[name];
    sizes = parseJson(sizesJson);
    texts = statesText.split(SEPARATOR);
    inputs = inputsText.split(SEPARATOR);
    ((outputs = []), (failures = []), (later = []));
    ((job = -1), (jobEnd = 0));
    nextJob();
  }

  function nextJob() {
    state = NOT_LOADED;
    text = texts[++job] || "";
    at = from = jobEnd;
    to = jobEnd += sizes[job];
  }

  function nextSpan() {
    if (later.length === 0) {
      outputs.push(text);
      return nextJob();
    }
    state = NOT_LOADED;
    [from, to] = later.pop();
    at = from;
  }

  // Pauses between inputs once its slice is spent, so that whatever meets the time limit has used it all.
  function advance(pause) {
    const { start, step, finish } = task;
    while (job < sizes.length) {
      if (state === NOT_LOADED) state = start(text);
      while (at < to) {
        state = step(state, inputs[at]);
        at++;
        if (now() > pause) return;
      }
      const finished = finish(state);
      if (finished.length > limits.text) overflow(finished.length);
      else {
        text = finished;
        nextSpan();
      }
    }
  }

  // A full state refuses the rest of its job at once: trying each input would store it again each time.
  function overflow(length) {
    const reason = `the script's state or result is larger than ${limits.text >> 20} MB`;
    if (to - from > 1) return split((limits.text - text.length) / (length - text.length));
    for (let index = from; index < jobEnd; index++) failures.push([index, reason]);
    later = [];
    nextSpan();
  }

  function blame(reason) {
    const finishing = at === to;
    if (finishing && to - from > 1) return split(0.5);
    const culprit = finishing ? from : at;
    failures.push([culprit, reason]);
    if (culprit + 1 < to) later.push([culprit + 1, to]);
    if (from < culprit) later.push([from, culprit]);
    nextSpan();
  }

  // The span's state could not be stored, so look for the input that spoilt it. A full state tries one input.
  function split(share) {
    const middle = from + Math.max(1, Math.floor((to - from) * Math.min(share, 0.9)));
    later.push([middle, to], [from, middle]);
    nextSpan();
  }

  function explain(error) {
    // With no memory left to describe the error, the engine throws null.
    if (error === null || error?.message === "out of memory") return limits.memoryReason;
    const line = /\bscript:(\d+)/.exec(error?.stack ?? "");
    const what = error instanceof Error ? dialect.describe(error) : `the script threw ${stringify(error)}`;
    return ((line ? `line ${line[1]}: ` : "") + what.slice(0, 500)).toWellFormed();
  }

  function work() {
    const pause = now() + limits.sliceMillis;
    do {
      try {
        advance(pause);
      } catch (error) {
        state = NOT_LOADED;
        blame(explain(error));
      }
    } while (job < sizes.length && now() <= pause);
  }

  // Whether the batch is done, the new failures, and the new outputs.
  function collect() {
    const done = job >= sizes.length;
    const report = [stringify([done, failures])].concat(outputs).join(SEPARATOR);
    ((outputs = []), (failures = []));
    if (done) inputs = texts = null;
    return report;
  }

  return (name) => ({ begin, work, blame, collect })[name];
}

// A task with no state: one output for each input.
const eachInput = (convert) => ({ start: () => null, step: (_, input) => convert(input), finish: toJson });
