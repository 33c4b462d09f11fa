// Finds a field by its dotted name, as Elasticsearch does: through nested objects, dotted keys and arrays.

const MAX_FIELD_NAMES = 10000;
const fields = new Map();
let timeField = null;

function fieldNamed(name) {
  let field = fields.get(name);
  if (field === undefined) {
    if (typeof name !== "string") throw new TypeError("the name of a field must be a string");
    if (fields.size >= MAX_FIELD_NAMES) fields.clear();
    const isKeyword = name.endsWith(".keyword");
    field = { name, parts: name.split("."), isKeyword, isTime: name === timeField };
    fields.set(name, field);
  }
  return field;
}

// Undefined, one value, or a flat array without nulls.
function findField(event, { name, parts, isKeyword }) {
  let value = event[name];
  if (typeof value === "string" || typeof value === "number") return value;
  if (value === undefined && parts.length === 1) return undefined;
  const found = [];
  gather(event, parts, 0, parts.length, found);
  if (found.length === 0 && isKeyword) gather(event, parts, 0, parts.length - 1, found);
  return found.length > 1 ? found : found[0];
}

function gather(value, parts, from, to, found) {
  if (isArray(value)) for (const item of value) gather(item, parts, from, to, found);
  else if (from === to) value === null || found.push(value);
  else if (typeof value === "object" && value !== null && !(value instanceof Leaf)) {
    for (let key = parts[from]; from < to; key += "." + parts[from]) {
      from++;
      if (Object.hasOwn(value, key)) gather(value[key], parts, from, to, found);
    }
  }
}
