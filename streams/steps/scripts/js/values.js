// Values as text: `store` and `load` keep types and shared references; `toJson` gives a result.

const STATE_VERSION = 1;
const { Date } = globalThis; // not the slower one that scripts are given
const { isArray } = Array;
const { getPrototypeOf } = Object;
const { parse: parseJson, stringify } = JSON;

// A stored array starts with one of these, or with the name of a leaf class.
const [LIST, MAP, SET, SEEN, BIG, ODD_NUMBER, UNDEFINED, BARE_OBJECT, DATE, FLAVOURED] = Array(10).keys();

// Classes that store themselves, by `tag`: each has `stored()`, `json()` and a static `restored(array)`.
const leaves = new Map();

// Painless replaces these: its keys are compared by value, its sets are ordered by hash, and its errors are Java's.
const dialect = { keyOf: (key) => key, inOrder: (items) => items, describe: (error) => `${error}` };

// Marks a kind of list, set or map that Java has and JavaScript lacks.
const flavoured = (flavour, collection) => Object.defineProperty(collection, "flavour", { value: flavour });

let numbered, loaded;

function packPrimitive(value) {
  if (typeof value === "number") {
    if (value - value === 0 && (value !== 0 || 1 / value > 0)) return value;
    return [ODD_NUMBER, value === 0 ? "-0" : "" + value];
  }
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "bigint") return [BIG, "" + value];
  if (value === undefined) return [UNDEFINED];
  throw new TypeError(`a ${typeof value} cannot be kept between events`);
}

function pack(value) {
  if (typeof value !== "object") return packPrimitive(value);
  if (value === null) return null;
  if (value instanceof Leaf) return value.stored();
  const number = numbered.get(value);
  if (number !== undefined) return [SEEN, number];
  numbered.set(value, numbered.size);
  const kind = getPrototypeOf(value);
  if (kind === Map.prototype) {
    const packed = [MAP];
    value.forEach((item, key) => {
      packed.push(typeof key === "string" ? key : pack(key), typeof item === "string" ? item : pack(item));
    });
    return value.flavour ? [FLAVOURED, value.flavour, packed] : packed;
  }
  if (kind === Array.prototype || kind === Set.prototype) {
    const packed = [kind === Set.prototype ? SET : LIST];
    for (const item of value) packed.push(pack(item));
    return value.flavour ? [FLAVOURED, value.flavour, packed] : packed;
  }
  if (kind === Object.prototype || kind === null) {
    const packed = { ...value };
    for (const key in packed) if (typeof packed[key] !== "string") packed[key] = pack(packed[key]);
    return kind ? packed : [BARE_OBJECT, packed];
  }
  if (kind === Date.prototype) return [DATE, "" + value.getTime()];
  throw new TypeError(`a ${value.constructor?.name} cannot be kept between events`);
}

function unpack(packed) {
  if (typeof packed !== "object" || packed === null) return packed;
  if (!isArray(packed)) {
    loaded.push(packed);
    for (const key in packed) if (typeof packed[key] === "object") packed[key] = unpack(packed[key]);
    return packed;
  }
  if (typeof packed[0] === "string") return leaves.get(packed[0]).restored(packed);
  const length = packed.length;
  let value;
  switch (packed[0]) {
    case MAP:
      loaded.push((value = new Map()));
      for (let at = 1; at < length; at += 2) {
        const key = packed[at],
          item = packed[at + 1];
        value.set(
          typeof key !== "string" ? dialect.keyOf(unpack(key)) : key,
          typeof item === "object" ? unpack(item) : item,
        );
      }
      return value;
    case LIST:
      loaded.push((value = []));
      for (let at = 1; at < length; at++) value.push(unpack(packed[at]));
      return value;
    case BIG:
      return BigInt(packed[1]);
    case SET:
      loaded.push((value = new Set()));
      for (let at = 1; at < length; at++) value.add(dialect.keyOf(unpack(packed[at])));
      return value;
    case FLAVOURED:
      return flavoured(packed[1], unpack(packed[2]));
    case SEEN:
      return loaded[packed[1]];
    case ODD_NUMBER:
      return Number(packed[1]);
    case UNDEFINED:
      return undefined;
    case BARE_OBJECT:
      return Object.setPrototypeOf(unpack(packed[1]), null);
    case DATE:
      loaded.push((value = new Date(Number(packed[1]))));
      return value;
  }
}

class Leaf {
  stored() {
    throw new TypeError(`a ${this.constructor.name} cannot be kept between events`);
  }
  json() {
    throw new TypeError(`a ${this.constructor.name} cannot be part of a result`);
  }
}

function store(value) {
  numbered = new Map();
  try {
    return stringify([STATE_VERSION, pack(value)]);
  } finally {
    numbered = null;
  }
}

function load(text) {
  const stored = parseJson(text);
  if (stored[0] !== STATE_VERSION) throw new TypeError(`stored state has the unknown version ${stored[0]}`);
  loaded = [];
  try {
    return unpack(stored[1]);
  } finally {
    loaded = null;
  }
}

const MAX_DEPTH = 100;

function toJson(value, depth = 0) {
  switch (typeof value) {
    case "string":
      return stringify(value.toWellFormed());
    case "number":
      return value - value === 0 ? "" + value : "null";
    case "bigint":
      if (!Number.isFinite(Number(value))) throw new RangeError("a number in the result is too large for a double");
      return "" + value;
    case "boolean":
      return "" + value;
    case "undefined":
      return "null";
    case "object":
      break;
    default:
      throw new TypeError(`a ${typeof value} cannot be part of a result`);
  }
  if (value === null) return "null";
  if (value instanceof Leaf) return value.json();
  if (++depth > MAX_DEPTH) throw new RangeError(`the result contains itself, or is nested more than ${MAX_DEPTH} deep`);
  const parts = [];
  if (isArray(value) || value instanceof Set) {
    for (const item of dialect.inOrder(value)) parts.push(toJson(item, depth));
    return `[${parts.join()}]`;
  }
  if (value instanceof Date) return stringify(new Date(value)); // a copy has no `toJSON` of the script's
  const isMap = value instanceof Map;
  for (const key of isMap ? value.keys() : Object.keys(value)) {
    const item = isMap ? value.get(key) : value[key];
    if (item !== undefined) parts.push(`${stringify(`${key}`.toWellFormed())}:${toJson(item, depth)}`);
  }
  return `{${parts.join()}}`;
}
