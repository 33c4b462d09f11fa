// Lists, sets and arrays. A `flavour` marks an array's type, or a set or map that is "linked" or a "tree".
//
// Whatever has `items$` (its items in order), `size$0` and `drop$` (remove these items) is a Collection.

class View extends Leaf {
  constructor(map, item, keyed) { super(); Object.assign(this, { map, item, keyed }); }
  items$() { return keysInOrder(this.map).map(this.item); }
  drop$(chosen) { keysInOrder(this.map).filter((key, at) => chosen(this.item(key), at)).forEach((key) => this.map.delete(key)); }
  json() { return toJson(this.items$()); }
}

class Cursor extends Leaf {
  constructor(source) { super(); Object.assign(this, { source, items: [...source.items$()], next: 0, removed: 0 }); }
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

// Painless counts a negative index from the end.
function position(list, index) {
  if (typeof index !== "number" || index % 1 !== 0) index = convert(index, "int");
  return within(index < 0 ? index + list.length : index, list.length);
}

install([Array.prototype], {
  items$() { return this; },
  drop$(chosen) { replaceItems(this, this.filter((item, at) => !chosen(item, at))); },
  at$(index) { return this[position(this, index)]; },
  setAt$(index, item) { return (this[position(this, index)] = this.flavour ? convert(item, this.flavour.slice(0, -2)) : item); },
});
install([Set.prototype], {
  items$() { return keysInOrder(this); },
  drop$(chosen) { keysInOrder(this).filter(chosen).forEach((item) => this.delete(item)); },
});

function replaceItems(list, items) {
  list.length = 0;
  for (const item of items) list.push(item);
}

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
  const items = collection.items$(), size = items.length;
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
  "boolean contains(def)": (self, item) => (self.keyed === "keys" ? self.map.has(keyOf(item)) : indexOf(self.items$(), item) >= 0),
  "boolean containsAll(def)": (self, other) => other.items$().every((item) => self.contains$1(item)),
  "boolean addAll(def)": (self, other) => [...other.items$()].reduce((changed, item) => self.add$1(item) || changed, false),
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
    isArray(self) && self.flavour ? unsupported("an array has no useful text") : `[${self.items$().map(text).join(", ")}]`,
});

// Changes to the part are written through to the whole.
function subList(whole, from, to) {
  const part = slice(whole, from, to);
  return new Proxy(part, {
    defineProperty(_, key, descriptor) {
      const size = part.length;
      Reflect.defineProperty(part, key, descriptor);
      if (key === "length") whole.splice(from + part.length, size - part.length);
      else if (key < size) whole[from + Number(key)] = part[key];
      else whole.splice(from + size, 0, ...part.slice(size));
      return true;
    },
    deleteProperty: () => true,
  });
}

methods("List", [Array], {
  "int size()": (self) => self.length,
  "int getLength()": (self) => self.length,
  "boolean add(def)": (self, item) => self.push(item) > 0,
  "void add(int,def)"(self, at, item) { self.splice(within(at, self.length + 1), 0, item); },
  "def get(int)": (self, at) => self[within(at, self.length)],
  "def set(int,def)": (self, at, item) => self.splice(within(at, self.length), 1, item)[0],
  "def remove(int)": (self, at) => self.splice(within(at, self.length), 1)[0],
  "int indexOf(def)": indexOf,
  "int lastIndexOf(def)": (self, wanted) => self.findLastIndex((item) => equals(wanted, item)),
  "void sort(def)"(self, comparator) { self.sort(comparator ?? compare); },
  "void replaceAll(def)"(self, change) { self.forEach((item, at) => (self[at] = change(item))); },
  "List subList(int,int)": subList,
  "boolean equals(def)": (self, other) =>
    self === other || (isList(self) && isList(other) && self.length === other.length && self.every((item, at) => equals(item, other[at]))),
  "int hashCode()": (self) => self.reduce((code, item) => (code * 31 + hash(item)) | 0, 1),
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
    const at = self.next - 1, item = self.items[at], { source } = self;
    if (isArray(source)) source.splice(at - self.removed++, 1);
    else if (source instanceof Set) source.delete(item);
    else source.map.delete((self.keys ??= keysInOrder(source.map))[at]);
  },
});

const setOf = (items) => new Set(items.map(keyOf));
const copied = (source) => (typeof source === "function" ? unsupported("a tree takes no comparator") : source.items$());

for (const owner of ["ArrayList", "LinkedList"]) {
  statics(owner, { "List new()": () => [], "List new(def)": (source) => (rank(source) === INT ? [] : [...copied(source)]) });
}
for (const [owner, flavour] of [["HashSet"], ["LinkedHashSet", "linked"], ["TreeSet", "tree"]]) {
  statics(owner, {
    "Set new()": () => flavoured(flavour, new Set()),
    "Set new(def)": (source) => flavoured(flavour, setOf(copied(source))),
  });
}

const least = (items, comparator) => items.reduce((best, item) => (comparator(item, best) < 0 ? item : best), items.length ? items[0] : noSuchElement());
const reversed = (comparator) => (a, b) => comparator(b, a);

statics("Collections", {
  "void sort(def)"(list) { list.sort$1(null); },
  "void sort(def,def)"(list, comparator) { list.sort$1(comparator); },
  "void reverse(def)"(list) { convert(notNull(list), "List").reverse(); },
  "void swap(def,int,int)"(list, a, b) { list.set$2(a, list.set$2(b, list.get$1(a))); },
  "def min(def)": (items) => least(items.items$(), compare),
  "def min(def,def)": (items, comparator) => least(items.items$(), comparator),
  "def max(def)": (items) => least(items.items$(), reversed(compare)),
  "def max(def,def)": (items, comparator) => least(items.items$(), reversed(comparator)),
  "int frequency(def,def)": (items, wanted) => items.items$().filter((item) => equals(wanted, item)).length,
  "boolean disjoint(def,def)": (a, b) => !a.items$().some((item) => b.contains$1(item)),
  "List emptyList()": () => [],
  "Map emptyMap()": () => new Map(),
  "Set emptySet()": () => new Set(),
  "List singletonList(def)": (item) => [item],
  "Set singleton(def)": (item) => setOf([item]),
  "List nCopies(int,def)": (count, item) => new Array(count).fill(item),
  "List unmodifiableList(def)": (list) => list,
  "Map unmodifiableMap(def)": (map) => map,
  "Comparator reverseOrder()": () => reversed(compare),
  "Comparator reverseOrder(def)": reversed,
});

statics("Arrays", { "List asList(def)": (array) => subList(array, 0, array.length) });

Object.assign(runtime, {
  array: flavoured,
  filledArray: (type, length, item) => flavoured(type, new Array(length).fill(item)),
  unchanged(items, size) {
    if (items.length !== size) fail("ConcurrentModificationException", "a list changed while it was being iterated");
  },
});
