// Finds a field by its dotted name, as Elasticsearch does: through nested objects, dotted keys and arrays.

const MAX_FIELD_NAMES = 10000;
const fields = new Map();
let timeField = null;

function fieldNamed(name) {
  let field = fields.get(name);
  if (field === undefined) {
    if (typeof name !== "string") throw new TypeError("the name of a field must be a string");
    if (fields.size >= MAX_FIELD_NAMES) fields.clear();
    const parts = name.split("."),
      isKeyword = name.endsWith(".keyword");
    const bare = isKeyword ? routesOf(parts.slice(0, -1)) : null;
    field = { name, routes: routesOf(parts), bare, isKeyword, isTime: name === timeField };
    fields.set(name, field);
  }
  return field;
}

// Each key that a name can start with, and the routes from there on. None are left at the field itself.
function routesOf(parts) {
  const from = [];
  from[parts.length] = [];
  for (let first = parts.length - 1; first >= 0; first--) {
    let key = null;
    from[first] = parts.slice(first).map((part, at) => {
      key = at ? `${key}.${part}` : part;
      return { key, rest: from[first + at + 1] };
    });
  }
  return from[0];
}

// Undefined, one value, or a flat array without nulls.
function findField(event, field) {
  const value = event[field.name];
  if (typeof value === "string" || typeof value === "number") return value;
  return valuesAt(event, field.routes) ?? (field.isKeyword ? valuesAt(event, field.bare) : undefined);
}

function valuesAt(value, routes) {
  if (typeof value !== "object") return routes.length ? undefined : value;
  if (value === null) return undefined;
  let found;
  if (isArray(value)) {
    for (const item of value) found = together(found, valuesAt(item, routes));
    return found;
  }
  if (routes.length === 0) return value;
  if (value instanceof Leaf) return undefined;
  for (let at = 0; at < routes.length; at++) {
    const { key, rest } = routes[at];
    if (value[key] !== undefined && Object.hasOwn(value, key)) {
      const more = valuesAt(value[key], rest);
      found = found === undefined ? more : together(found, more);
    }
  }
  return found;
}

function together(found, more) {
  if (found === undefined || more === undefined) return found ?? more;
  if (!isArray(found)) found = [found];
  if (isArray(more)) for (const item of more) found.push(item);
  else found.push(more);
  return found;
}
