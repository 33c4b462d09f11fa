// `doc` and `params`: JSON as Java values. With no mapping to ask, a value's type is the one that it was written in.

// JSON.parse alone loses the point of 10.0 and the low digits of a long.
function exactNumber(_, value, { source }) {
  if (typeof value !== "number" || value % 1 !== 0) return value;
  if (/[.eE]/.test(source) || Math.abs(value) > 2 ** 63) return new Double(value);
  return Number.isSafeInteger(value) ? value : BigInt(source);
}

function fromJson(value) {
  if (typeof value === "number") return value % 1 !== 0 ? value : (value | 0) === value ? value | 0 : BigInt(value);
  if (typeof value !== "object" || value === null || value instanceof Leaf) return value;
  if (isArray(value)) return value.map(fromJson);
  const map = new Map();
  for (const key in value) map.set(key, fromJson(value[key]));
  return map;
}

function docValue(value) {
  if (typeof value === "number") return value % 1 === 0 ? BigInt(value) : value;
  return fromJson(value);
}

class Doc extends Leaf {
  constructor(event, millis) {
    super();
    this.event = event;
    this.millis = millis;
    this.lastName = this.last = undefined;
  }

  // A single value, or a sorted array of any other number of them.
  find(name) {
    if (name === this.lastName) return this.last;
    const field = fieldNamed(name);
    let found = field.isTime ? new ZonedDateTime(this.millis) : findField(this.event, field);
    if (typeof found === "string") {
      if (found[10] === "T" && !field.isKeyword) found = dateOrText(found);
    } else if (isArray(found)) found = docValues(found, field);
    else found = found === undefined ? NO_VALUES : docValue(found);
    this.lastName = name;
    return (this.last = found);
  }

  // The translator calls these for `doc[name].value` and `doc[name].size()`, which saves making the list.
  value(name) {
    const found = this.find(name);
    if (!isArray(found)) return found;
    return (
      found[0] ?? fail("IllegalStateException", `the event has no value for ${name}; check doc['${name}'].size() first`)
    );
  }

  count(name) {
    const found = this.find(name);
    return isArray(found) ? found.length : 1;
  }

  // Null for any field but the source's time, whose milliseconds are at hand without making a date.
  millisOf(name) {
    return name === timeField ? BigInt(this.millis) : null;
  }

  at$(name) {
    return Object.defineProperty([].concat(this.find(name)), "fieldName", { value: name });
  }
  field$(name) {
    return this.at$(name);
  }
}

const NO_VALUES = Object.freeze([]);

// Elasticsearch's dynamic mapping makes a date of such text, and keeps it to the millisecond.
function dateOrText(string) {
  const parsed = parseIso(string);
  return parsed ? new ZonedDateTime(parsed.time.millis) : string;
}

function docValues(found, field) {
  let values = found.map((value) =>
    typeof value === "string" && value[10] === "T" && !field.isKeyword ? dateOrText(value) : docValue(value),
  );
  if (values.every((value) => typeof value === "string")) return [...new Set(values)].sort();
  if (values.some((value) => rank(value) === DOUBLE)) values = values.map((value) => convert(value, "double"));
  return values.some((value) => value instanceof Map) ? values : values.sort(compare);
}

types({ doc: (value) => value instanceof Doc });
typeTests.Map = (value) => value instanceof Map || value instanceof Doc;

methods("Map", [Doc], {
  "boolean containsKey(def)": (self, name) => self.find(name) !== NO_VALUES,
  "def get(def)": (self, name) => self.at$(name),
});

methods("List", [Array], {
  "def getValue()": (self) =>
    self.fieldName ? (self[0] ?? new Doc({}).value(self.fieldName)) : unsupported("a list has no field value"),
});

Object.assign(dialect, {
  keyOf,
  inOrder: (items) => items.items$(),
  describe: (error) => `${asJavaError(error)}`,
  allowsProperties: false,
});

const language = {
  runtime,
  begin({ zones }) {
    for (const [id, [offsets, changes]] of Object.entries(zones)) namedZones.set(id, new Zone(id, offsets, changes));
  },
  forget() {
    if (internedKeys.size) internedKeys.clear();
  },
  // A leading space marks JSON with a number that needs care.
  parse: (json) => (json[0] === " " ? parseJson(json, exactNumber) : parseJson(json)),
  fromJson,
  set: (map, key, value) => map.set(key, value),
  real: double,
  asReal: (value) => double(asDouble(value)),
  doc: (event, millis) => new Doc(event, millis),
};
