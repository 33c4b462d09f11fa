// A state as text that keeps its types and shared references.
//
// The text is one flat JSON array, which the engine writes and reads much faster than a nested one. A negative number
// in it is a mark: its complement has a kind in the low four bits, and a size or an index above them. So a value that
// is a negative number is spelt as text after a mark. An array is a `Leaf`, and anything else stands for itself.

const STATE_VERSION = 2;
const [MAP, LIST, BIG, OBJECT, NUMBER, SET, SEEN, FLAVOURED, BARE_OBJECT, DATE, UNDEFINED, NAMED] = Array(12).keys();
const { getPrototypeOf, keys: keysOf } = Object;
const [MAPS, LISTS, OBJECTS, SETS, DATES] = [Map, Array, Object, Set, Date].map((kind) => kind.prototype);

let tokens, next, numbered, loaded;

// Text that `Number` reads back, for the numbers that JSON lacks too.
const spelt = (number) => (number === 0 && 1 / number < 0 ? "-0" : "" + number);

function store(value) {
  tokens = [STATE_VERSION];
  numbered = new Map();
  try {
    pack(value);
    return stringify(tokens);
  } finally {
    tokens = numbered = null;
  }
}

function pack(value) {
  switch (typeof value) {
    case "number":
      return 1 / value > 0 ? tokens.push(value) : tokens.push(~NUMBER, spelt(value));
    case "object":
      return value === null ? tokens.push(null) : packObject(value);
    case "bigint":
      return tokens.push(~BIG, "" + value);
    case "string":
    case "boolean":
      return tokens.push(value);
    case "undefined":
      return tokens.push(~UNDEFINED);
  }
  throw new TypeError(`a ${typeof value} cannot be kept between events`);
}

function packEntry(item, key) {
  if (typeof key !== "string") pack(key);
  else if (typeof item === "string") return tokens.push(key, item);
  else tokens.push(key);
  pack(item);
}

function packObject(value) {
  const kind = getPrototypeOf(value);
  if (kind !== MAPS && value instanceof Leaf) return tokens.push(value.stored());
  const number = numbered.get(value);
  if (number !== undefined) return tokens.push(~((number << 4) | SEEN));
  numbered.set(value, numbered.size);
  if (kind === OBJECTS || kind === null) {
    const keys = keysOf(value);
    tokens.push(~((keys.length << 4) | (kind ? OBJECT : BARE_OBJECT)));
    for (let at = 0; at < keys.length; at++) packEntry(value[keys[at]], keys[at]);
    return;
  }
  const names = dialect.allowsProperties ? namesOn(value) : null;
  if (names) tokens.push(~((names.length << 4) | NAMED));
  else if (value.flavour) tokens.push(~FLAVOURED, value.flavour);
  if (kind === MAPS) {
    tokens.push(~((value.size << 4) | MAP));
    value.forEach(packEntry);
  } else if (kind === LISTS) {
    const { length } = value;
    tokens.push(~((length << 4) | LIST));
    for (let at = 0; at < length; at++) pack(value[at]);
  } else if (kind === SETS) {
    tokens.push(~((value.size << 4) | SET));
    value.forEach(pack);
  } else if (kind === DATES) tokens.push(~DATE, "" + value.getTime());
  else throw new TypeError(`a ${value.constructor?.name} cannot be kept between events`);
  if (names) for (const name of names) packEntry(value[name], name);
}

// The properties that a list, map, set or date has besides its items, as a regex's match does; null if there are none.
function namesOn(value) {
  const keys = keysOf(value);
  let first = keys.length;
  while (first && !(isArray(value) && keys[first - 1] === "" + (keys[first - 1] >>> 0))) first--;
  return first < keys.length ? keys.slice(first) : null;
}

function load(text) {
  tokens = parseJson(text);
  loaded = [];
  next = 1;
  try {
    if (tokens[0] !== STATE_VERSION) throw new TypeError(`stored state has the unknown version ${tokens[0]}`);
    return unpack();
  } finally {
    tokens = loaded = null;
  }
}

function unpack() {
  const token = tokens[next++];
  if (typeof token !== "number") return isArray(token) ? leaves.get(token[0]).restored(token) : token;
  if (token >= 0) return token;
  let size = ~token >> 4,
    value;
  switch (~token & 15) {
    case MAP:
      loaded.push((value = new Map()));
      while (size--) {
        const key = typeof tokens[next] === "string" ? tokens[next++] : dialect.keyOf(unpack());
        value.set(key, unpack());
      }
      return value;
    case BIG:
      return BigInt(tokens[next++]);
    case LIST:
      loaded.push((value = []));
      while (size--) value.push(unpack());
      return value;
    case OBJECT:
    case BARE_OBJECT:
      // Without a prototype, `__proto__` is a key like any other.
      loaded.push((value = { __proto__: null }));
      while (size--) value[tokens[next++]] = unpack();
      return (~token & 15) === OBJECT ? Object.setPrototypeOf(value, OBJECTS) : value;
    case NUMBER:
      return Number(tokens[next++]);
    case SET:
      loaded.push((value = new Set()));
      while (size--) value.add(dialect.keyOf(unpack()));
      return value;
    case SEEN:
      return loaded[size];
    case FLAVOURED:
      return flavoured(tokens[next++], unpack());
    case DATE:
      loaded.push((value = new Date(Number(tokens[next++]))));
      return value;
    case UNDEFINED:
      return undefined;
    case NAMED:
      value = unpack();
      while (size--) value[tokens[next++]] = unpack();
      return value;
  }
}
