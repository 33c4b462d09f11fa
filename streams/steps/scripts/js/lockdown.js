// Leaves a script nowhere to keep anything between events, and nothing that depends on the host's time zone.

function pinDatesToUtc() {
  const Local = Date;
  const dates = Local.prototype;
  for (const unit of ["FullYear", "Month", "Date", "Hours", "Minutes", "Seconds", "Milliseconds"]) {
    dates["get" + unit] = dates["getUTC" + unit];
    dates["set" + unit] = dates["setUTC" + unit];
  }
  dates.getDay = dates.getUTCDay;
  dates.getTimezoneOffset = () => 0;
  dates.toString = dates.toLocaleString = dates.toUTCString;
  dates.toDateString = dates.toLocaleDateString = function () {
    return this.toUTCString().slice(0, 16);
  };
  dates.toTimeString = dates.toLocaleTimeString = function () {
    return this.toUTCString().slice(17);
  };
  delete dates.getYear;
  delete dates.setYear;

  const zoned = /^\d{4}(-\d\d){0,2}$|:\d\d(\.\d+)?\s*(z|[+-]\d\d(:?\d\d)?)$|\b(gmt|utc?|[ecmp][sd]t)\b/i;
  const localParse = Local.parse;
  const parse = (text) => localParse(zoned.test(text) ? text : text + (/\dT\d/.test(text) ? "Z" : " GMT"));
  Local.parse = parse;
  globalThis.Date = dates.constructor = new Proxy(Local, {
    apply: () => new Local().toString(),
    construct(_, parts, target) {
      if (parts.length > 1) parts = [Local.UTC(...parts)];
      else if (typeof parts[0] === "string") parts = [parse(parts[0])];
      return Reflect.construct(Local, parts, target);
    },
  });
}

// Freezing a prototype would otherwise forbid `counts["constructor"] = 1` and `error.name = "Mine"`.
function allowShadowing(prototype, names) {
  for (const name of names) {
    const value = prototype[name];
    Object.defineProperty(prototype, name, {
      get: () => value,
      set(own) {
        Object.defineProperty(this, name, { value: own, writable: true, enumerable: true, configurable: true });
      },
    });
  }
}

function lockDown() {
  pinDatesToUtc();
  for (const name of [
    "Promise",
    "queueMicrotask",
    "WeakRef",
    "FinalizationRegistry",
    "Atomics",
    "SharedArrayBuffer",
    "performance",
  ])
    delete globalThis[name];
  // These two are setters, which freezing does not stop.
  delete Error.prepareStackTrace;
  delete Error.stackTraceLimit;
  const inherited = Object.getOwnPropertyNames(Object.prototype).filter((name) => name !== "__proto__");
  const shadowed = inherited.map((name) => Object.prototype[name]);
  allowShadowing(Object.prototype, inherited);
  allowShadowing(Error.prototype, ["name", "message", "toString"]);
  const unnamed = [
    [].values(),
    ""[Symbol.iterator](),
    new Map().keys(),
    new Set().keys(),
    "".matchAll(/./g),
    [].values().map(String),
    Iterator.from({ next() {} }),
    function* () {},
    async () => {},
    async function* () {},
  ];
  const seen = new Set();
  const freeze = (value) => {
    if (Object(value) !== value || seen.has(value)) return;
    seen.add(Object.freeze(value));
    freeze(Object.getPrototypeOf(value));
    for (const key of Reflect.ownKeys(value))
      Object.values(Object.getOwnPropertyDescriptor(value, key)).forEach(freeze);
  };
  [globalThis, ...shadowed, ...unnamed].forEach(freeze);
}
