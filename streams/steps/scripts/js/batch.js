// Runs a task over a batch. A job is one text and its inputs. A task says how to `start` a state from the text,
// and how to `step` it by one input, or make its `result`, or both.
//
// No state is copied while all goes well. When an input fails, the job returns to its last text and
// replays the inputs since, so each failure costs one load and one store, and each input is replayed once.
//
// All progress is kept outside `work`, because running out of time ends that call without a `catch`.

const SEPARATOR = "\x1e";
const now = performance.now.bind(performance);
const NOT_LOADED = Symbol();

function batchRunner(tasks, limits) {
  let task, inputs, sizes, texts, largest, pause, job, text, outputs, failedInputs, failedResults;
  // The job's inputs from..to are in hand, `at` is the next, and `later` stacks the spans that follow.
  let state, from, at, to, later, jobEnd;

  function begin(name, sizesJson, statesText, inputsText) {
    task = tasks[name];
    sizes = parseJson(sizesJson);
    texts = statesText.split(SEPARATOR);
    inputs = inputsText.split(SEPARATOR);
    ((outputs = []), (failedInputs = []), (failedResults = []), (later = []));
    ((job = -1), (jobEnd = largest = 0));
    nextJob();
  }

  function nextJob() {
    state = NOT_LOADED;
    text = texts[++job];
    at = from = jobEnd;
    to = jobEnd += sizes[job];
  }

  function nextSpan() {
    if (later.length === 0) from = to;
    else [from, to] = later.pop();
    at = from;
  }

  function endJob(result) {
    outputs.push(sizes[job] ? text : "", result);
    nextJob();
  }

  // Pauses between scripts once its slice is spent, so that whatever meets the time limit has used it all.
  function advance() {
    const { start, step, result } = task;
    while (job < sizes.length && now() <= pause) {
      if (from < to) {
        if (state === NOT_LOADED) state = start(text);
        while (at < to) {
          state = step(state, inputs[at]);
          at++;
          if (now() > pause) return;
        }
        keep(store(state));
      } else {
        const json = result ? toJson(result(state === NOT_LOADED ? start(text) : state)) : "";
        if (json.length > limits.text) blame(limits.sizeReason);
        else endJob(json);
      }
    }
  }

  function keep(stored) {
    if (stored.length > limits.text) return overflow(stored.length);
    text = stored;
    // A larger state is given more time, which only the caller can do.
    if (text.length > largest) ((largest = text.length), (pause = -1));
    nextSpan();
  }

  // A full state refuses the rest of its job at once: trying each input would store it again each time.
  function overflow(length) {
    state = NOT_LOADED;
    if (to - from > 1) return split((limits.text - text.length) / (length - text.length));
    for (let index = from; index < jobEnd; index++) failedInputs.push([index, limits.sizeReason]);
    later = [];
    nextSpan();
  }

  function blame(reason) {
    state = NOT_LOADED;
    if (from === to) {
      failedResults.push([job, reason]);
      return endJob("");
    }
    const storing = at === to;
    if (storing && to - from > 1) return split(0.5);
    const culprit = storing ? from : at;
    failedInputs.push([culprit, reason]);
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
    pause = now() + limits.sliceMillis;
    do {
      try {
        advance();
      } catch (error) {
        state = NOT_LOADED;
        blame(explain(error));
      }
    } while (job < sizes.length && now() <= pause);
  }

  // A head of JSON, then the text and the result of each job that has ended since the last call.
  function collect() {
    const done = job >= sizes.length;
    const report = [stringify([done, largest, failedInputs, failedResults])].concat(outputs).join(SEPARATOR);
    ((outputs = []), (failedInputs = []), (failedResults = []));
    if (done) inputs = texts = null;
    return report;
  }

  return (name) => ({ begin, work, blame, collect })[name];
}

// A task with no inputs: one result for each text.
const eachText = (result) => ({ start: (text) => text, result });
