// What all collections share, and sets. A `flavour` marks an array's type, or a "linked" or "tree" set or map.
//
// Whatever has `items$` (its items in order), `size$0` and `drop$` (remove these items) is a Collection.

class View extends Leaf {
  constructor(map, item, keyed) {
    super();
    Object.assign(this, { map, item, keyed });
  }
  items$() {
    return keysInOrder(this.map).map(this.item);
  }
  drop$(chosen) {
    keysInOrder(this.map)
      .filter((key, at) => chosen(this.item(key), at))
      .forEach((key) => this.map.delete(key));
  }
  json() {
    return toJson(this.items$());
  }
}

class Cursor extends Leaf {
  constructor(source) {
    super();
    Object.assign(this, { source, items: [...source.items$()], next: 0, removed: 0 });
  }
}

const isList = (value) => isArray(value) && value.flavour === undefined;
const isSet = (value) => value instanceof Set || (value instanceof View && value.keyed);

types({
  "List ArrayList LinkedList": isList,
  "Set HashSet": isSet,
  LinkedHashSet: (value) => isSet(value) && value.flavour === "linked",
  TreeSet: (value) => isSet(value) && value.flavour === "tree",
  "Collection Iterable": (value) => isList(value) || value instanceof Set || value instanceof View,
  Iterator: (value) => value instanceof Cursor,
  array: isArray,
});

// The order of Java's hash table after it has grown to this size.
function keysInOrder(collection) {
  const keys = [...collection.keys()];
  if (collection.flavour) return collection.flavour === "tree" ? keys.sort(compare) : keys;
  let capacity = 16;
  while (keys.length > capacity * 0.75) capacity *= 2;
  const buckets = [];
  for (const key of keys) {
    const code = hash(key);
    (buckets[(code ^ (code >>> 16)) & (capacity - 1)] ??= []).push(key);
  }
  return buckets.flat();
}

install([Set.prototype], {
  items$() {
    return keysInOrder(this);
  },
  drop$(chosen) {
    keysInOrder(this)
      .filter(chosen)
      .forEach((item) => this.delete(item));
  },
});

function dropWhere(collection, chosen) {
  const before = collection.size$0();
  collection.drop$(chosen);
  return collection.size$0() !== before;
}

const holds = (predicate) => (item) => truth(predicate(item));
const indexOf = (list, wanted) => list.findIndex((item) => equals(wanted, item));
const sameItems = (a, b) => a.size$0() === b.size$0() && a.containsAll$1(b);
const sumOfHashes = (items) => items.reduce((code, item) => (code + hash(item)) | 0, 0);
const noSuchElement = () => fail("NoSuchElementException", "there is no element");

function forEach(collection, action) {
  const items = collection.items$(),
    size = items.length;
  for (let at = 0; at < size; at++) {
    action(items[at]);
    runtime.unchanged(items, size);
  }
}

function groupBy(items, keyFor) {
  const groups = flavoured("linked", new Map());
  for (const item of items) groups.computeIfAbsent$2(keyFor(item), () => []).push(item);
  return groups;
}

methods("Collection", [Array, Set, View], {
  "int size()": (self) => self.map.size,
  "boolean isEmpty()": (self) => self.size$0() === 0,
  "boolean contains(def)": (self, item) =>
    self.keyed === "keys" ? self.map.has(keyOf(item)) : indexOf(self.items$(), item) >= 0,
  "boolean containsAll(def)": (self, other) => other.items$().every((item) => self.contains$1(item)),
  "boolean addAll(def)": (self, other) =>
    [...other.items$()].reduce((changed, item) => self.add$1(item) || changed, false),
  "boolean remove(def)"(self, wanted) {
    const first = indexOf(self.items$(), wanted);
    return dropWhere(self, (_, at) => at === first);
  },
  "boolean removeAll(def)": (self, other) => dropWhere(self, (item) => other.contains$1(item)),
  "boolean retainAll(def)": (self, other) => dropWhere(self, (item) => !other.contains$1(item)),
  "boolean removeIf(def)": (self, predicate) => dropWhere(self, holds(predicate)),
  "void clear()": (self) => self.drop$(() => true),
  "void forEach(def)": forEach,
  "def each(def)": (self, action) => (forEach(self, action), self),
  "boolean any(def)": (self, predicate) => self.items$().some(holds(predicate)),
  "boolean every(def)": (self, predicate) => self.items$().every(holds(predicate)),
  "def find(def)": (self, predicate) => self.items$().find(holds(predicate)) ?? null,
  "List findAll(def)": (self, predicate) => self.items$().filter(holds(predicate)),
  "List collect(def)": (self, change) => self.items$().map((item) => change(item)),
  "Map groupBy(def)": (self, keyFor) => groupBy(self.items$(), keyFor),
  "String join(String)": (self, separator) => self.items$().map(text).join(separator),
  "double sum()": (self) => self.items$().reduce((total, item) => total + asDouble(item), 0),
  "double sum(def)": (self, change) => self.items$().reduce((total, item) => total + asDouble(change(item)), 0),
  "List asList()": (self) => (isList(self) ? self : [...self.items$()]),
  "def[] toArray()": (self) => flavoured("def[]", [...self.items$()]),
  "Iterator iterator()": (self) => new Cursor(self),
  "boolean equals(def)": (self, other) => self === other || (isSet(self) && isSet(other) && sameItems(self, other)),
  "int hashCode()": (self) => sumOfHashes(self.items$()),
  "String toString()": (self) =>
    isArray(self) && self.flavour
      ? unsupported("an array has no useful text")
      : `[${self.items$().map(text).join(", ")}]`,
});

methods("Set", [Set], {
  "int size()": (self) => self.size,
  "boolean add(def)": (self, item) => self.size !== self.add(keyOf(item)).size,
  "boolean contains(def)": (self, item) => self.has(keyOf(item)),
  "boolean remove(def)": (self, item) => self.delete(keyOf(item)),
  "def first()": (self) => self.items$()[0] ?? noSuchElement(),
  "def last()": (self) => self.items$().at(-1) ?? noSuchElement(),
});

methods("Iterator", [Cursor], {
  "boolean hasNext()": (self) => self.next < self.items.length,
  "def next()": (self) => (self.next < self.items.length ? self.items[self.next++] : noSuchElement()),
  "void remove()"(self) {
    const at = self.next - 1,
      item = self.items[at],
      { source } = self;
    if (isArray(source)) source.splice(at - self.removed++, 1);
    else if (source instanceof Set) source.delete(item);
    else source.map.delete((self.keys ??= keysInOrder(source.map))[at]);
  },
});

const setOf = (items) => new Set(items.map(keyOf));
const copied = (source) => (typeof source === "function" ? unsupported("a tree takes no comparator") : source.items$());

for (const [owner, flavour] of [["HashSet"], ["LinkedHashSet", "linked"], ["TreeSet", "tree"]]) {
  statics(owner, {
    "Set new()": () => flavoured(flavour, new Set()),
    "Set new(def)": (source) => flavoured(flavour, setOf(copied(source))),
  });
}
