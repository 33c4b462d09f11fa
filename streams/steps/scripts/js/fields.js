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
    field = { routes: routesOf(parts), bare, isKeyword, isTime: name === timeField };
    fields.set(name, field);
  }
  return field;
}

// Each key that a name can start with, and the routes from there on. They are null at the field itself.
function routesOf(parts) {
  const from = [];
  from[parts.length] = null;
  for (let first = parts.length - 1; first >= 0; first--) {
    let key = null;
    from[first] = parts.slice(first).map((part, at) => {
      key = at ? `${key}.${part}` : part;
      return { key, rest: from[first + at + 1], isInherited: key in {} };
    });
  }
  return from[0];
}

// Undefined, one value, or a flat array without nulls.
function findField(event, field) {
  return valuesAt(event, field.routes) ?? (field.isKeyword ? valuesAt(event, field.bare) : undefined);
}

function valuesAt(holder, routes) {
  let found;
  if (isArray(holder)) {
    for (const item of holder) {
      if (typeof item === "object" && item !== null) found = together(found, valuesAt(item, routes));
      else if (!routes) found = together(found, item ?? undefined);
    }
    return found;
  }
  if (!routes) return holder;
  if (holder instanceof Leaf) return undefined;
  for (let at = 0; at < routes.length; at++) {
    const { key, rest, isInherited } = routes[at];
    let more = holder[key];
    if (more == null || (isInherited && !Object.hasOwn(holder, key))) continue;
    if (typeof more === "object") more = valuesAt(more, rest);
    else if (rest) continue;
    found = found === undefined ? more : together(found, more);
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
