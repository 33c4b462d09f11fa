// Maps and their entries.

class Entry extends Leaf {
  constructor(map, key) {
    super();
    Object.assign(this, { map, key, value: map.get(key) });
  }
  toString() {
    return `${text(this.key)}=${text(this.value)}`;
  }
}

types({
  "Map HashMap": (value) => value instanceof Map,
  LinkedHashMap: (value) => value instanceof Map && value.flavour === "linked",
  TreeMap: (value) => value instanceof Map && value.flavour === "tree",
  "Map.Entry": (value) => value instanceof Entry,
});

install([Map.prototype], {
  field$(name) {
    return name === "empty" ? this.size === 0 : (this.get(name) ?? null);
  },
  setField$(name, value) {
    return (this.set(name, value), value);
  },
  at$(key) {
    return this.get(typeof key === "string" ? key : keyOf(key)) ?? null;
  },
  setAt$(key, value) {
    return (this.set(typeof key === "string" ? key : keyOf(key), value), value);
  },
});

function put(map, key, value) {
  if (typeof key !== "string") key = keyOf(key);
  const before = map.get(key);
  map.set(key, value);
  return before ?? null;
}

function putOrRemove(map, key, value) {
  if (value == null) map.delete(keyOf(key));
  else map.setAt$(key, value);
  return value ?? null;
}

function putAll(map, other) {
  for (const key of keysInOrder(convert(notNull(other), "Map"))) map.set(key, other.get(key));
  return map;
}

const entries = (map) => keysInOrder(map).map((key) => new Entry(map, key));
const eachEntry = (map, action) => entries(map).forEach(({ key, value }) => action(key, value));

methods("Map", [Map], {
  "int size()": (self) => self.size,
  "boolean isEmpty()": (self) => self.size === 0,
  "def get(def)": (self, key) => self.at$(key),
  "def getOrDefault(def,def)": (self, key, otherwise) => (self.has(keyOf(key)) ? self.at$(key) : otherwise),
  "boolean containsKey(def)": (self, key) => self.has(typeof key === "string" ? key : keyOf(key)),
  "boolean containsValue(def)": (self, value) => indexOf([...self.values()], value) >= 0,
  "def put(def,def)": put,
  "def putIfAbsent(def,def)": (self, key, value) => self.at$(key) ?? put(self, key, value),
  "void putAll(def)"(self, other) {
    putAll(self, other);
  },
  "def replace(def,def)": (self, key, value) => (self.has(keyOf(key)) ? put(self, key, value) : null),
  "void replaceAll(def)": (self, change) => eachEntry(self, (key, value) => self.set(key, change(key, value))),
  "def remove(def)"(self, key) {
    const before = self.at$(key);
    self.delete(keyOf(key));
    return before;
  },
  "void clear()": (self) => self.clear(),
  "def compute(def,def)": (self, key, change) => putOrRemove(self, key, change(key, self.at$(key))),
  "def computeIfAbsent(def,def)": (self, key, make) => self.at$(key) ?? putOrRemove(self, key, make(key)),
  "def computeIfPresent(def,def)": (self, key, change) => (self.at$(key) === null ? null : self.compute$2(key, change)),
  "def merge(def,def,def)": (self, key, value, join) =>
    putOrRemove(self, key, self.at$(key) === null ? notNull(value) : join(self.at$(key), value)),
  "void forEach(def)": eachEntry,
  "def each(def)": (self, action) => (eachEntry(self, action), self),
  "Set keySet()": (self) => new View(self, (key) => key, "keys"),
  "Set entrySet()": (self) => new View(self, (key) => new Entry(self, key), "entries"),
  "Collection values()": (self) => new View(self, (key) => self.get(key)),
  "def firstKey()": (self) => keysInOrder(self)[0] ?? noSuchElement(),
  "def lastKey()": (self) => keysInOrder(self).at(-1) ?? noSuchElement(),
  "Map.Entry firstEntry()": (self) => entries(self)[0] ?? null,
  "Map.Entry lastEntry()": (self) => entries(self).at(-1) ?? null,
  "boolean equals(def)": (self, other) =>
    other instanceof Map &&
    self.size === other.size &&
    [...self].every(([key, value]) => other.has(key) && equals(value, other.get(key))),
  "int hashCode()": (self) => sumOfHashes(entries(self)),
  "String toString()": (self) => `{${entries(self).join(", ")}}`,
});

methods("Map.Entry", [Entry], {
  "def getKey()": (self) => self.key,
  "def getValue()": (self) => self.value,
  "def setValue(def)": (self, value) => put(self.map, self.key, (self.value = value)),
  "int hashCode()": (self) => hash(self.key) ^ hash(self.value),
});

statics("Map.Entry", {
  "Comparator comparingByKey()": () => (a, b) => compare(a.key, b.key),
  "Comparator comparingByValue()": () => (a, b) => compare(a.value, b.value),
  "Comparator comparingByValue(def)": (comparator) => (a, b) => comparator(a.value, b.value),
});

for (const [owner, flavour] of [["HashMap"], ["LinkedHashMap", "linked"], ["TreeMap", "tree"]]) {
  const make = flavour ? () => flavoured(flavour, new Map()) : () => new Map();
  statics(owner, {
    "Map new()": make,
    "Map new(def)": (source) => putAll(make(), typeof source === "function" ? copied(source) : source),
  });
}

runtime.keyOf = keyOf;
