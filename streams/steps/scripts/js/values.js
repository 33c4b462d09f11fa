// What the runtime knows of any value, and a value as the JSON of a result.

const { Date } = globalThis; // not the slower one that scripts are given
const { isArray } = Array;
const { parse: parseJson, stringify } = JSON;

// Classes that store themselves, by `tag`: each has `stored()`, `json()` and a static `restored(array)`.
const leaves = new Map();

// Painless replaces these: its keys are compared by value, its sets are ordered by hash, its errors are Java's,
// and its scripts cannot put a property on a collection.
const dialect = {
  keyOf: (key) => key,
  inOrder: (items) => items,
  describe: (error) => `${error}`,
  allowsProperties: true,
};

// Marks a kind of list, set or map that Java has and JavaScript lacks.
const flavoured = (flavour, collection) => Object.defineProperty(collection, "flavour", { value: flavour });

class Leaf {
  stored() {
    throw new TypeError(`a ${this.constructor.name} cannot be kept between events`);
  }
  json() {
    throw new TypeError(`a ${this.constructor.name} cannot be part of a result`);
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
