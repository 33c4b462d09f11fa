// Lists and arrays, and the static methods of Collections.

// Painless counts a negative index from the end.
function position(list, index) {
  if (typeof index !== "number" || index % 1 !== 0) index = convert(index, "int");
  return within(index < 0 ? index + list.length : index, list.length);
}

install([Array.prototype], {
  items$() {
    return this;
  },
  drop$(chosen) {
    replaceItems(
      this,
      this.filter((item, at) => !chosen(item, at)),
    );
  },
  at$(index) {
    return this[position(this, index)];
  },
  setAt$(index, item) {
    return (this[position(this, index)] = this.flavour ? convert(item, this.flavour.slice(0, -2)) : item);
  },
});

function replaceItems(list, items) {
  list.length = 0;
  for (const item of items) list.push(item);
}

const origins = new WeakMap();

// Changes to the part are written through to the whole. A part of a part skips its parent, so that no chain grows.
function subList(list, start, end) {
  const part = slice(list, start, end),
    [whole, offset] = origins.get(list) ?? [list, 0],
    from = offset + start;
  const view = new Proxy(part, {
    set(_, key, value) {
      const size = part.length;
      part[key] = value;
      if (key === "length") whole.splice(from + part.length, size - part.length);
      else if (key < size) whole[from + Number(key)] = part[key];
      else whole.splice(from + size, 0, ...part.slice(size));
      return true;
    },
    deleteProperty: () => true,
  });
  origins.set(view, [whole, from]);
  return view;
}

methods("List", [Array], {
  "int size()": (self) => self.length,
  "int getLength()": (self) => self.length,
  "boolean add(def)": (self, item) => self.push(item) > 0,
  "boolean addAll(def)"(self, other) {
    const items = other.items$();
    for (let at = 0, count = items.length; at < count; at++) self.push(items[at]);
    return items.length > 0;
  },
  "void add(int,def)"(self, at, item) {
    self.splice(within(at, self.length + 1), 0, item);
  },
  "def get(int)": (self, at) => self[within(at, self.length)],
  "def set(int,def)": (self, at, item) => self.splice(within(at, self.length), 1, item)[0],
  "def remove(int)": (self, at) => self.splice(within(at, self.length), 1)[0],
  "int indexOf(def)": indexOf,
  "int lastIndexOf(def)": (self, wanted) => self.findLastIndex((item) => equals(wanted, item)),
  "void sort(def)"(self, comparator) {
    // Events mostly come in order, and the engine's sort, unlike Java's, gains nothing from that.
    comparator ??= compare;
    for (let at = 1; at < self.length; at++) {
      if (+comparator(self[at], self[at - 1]) < 0) return void self.sort(comparator);
    }
  },
  "void replaceAll(def)"(self, change) {
    self.forEach((item, at) => (self[at] = change(item)));
  },
  "List subList(int,int)": subList,
  "boolean equals(def)": (self, other) =>
    self === other ||
    (isList(self) &&
      isList(other) &&
      self.length === other.length &&
      self.every((item, at) => equals(item, other[at]))),
  "int hashCode()": (self) => self.reduce((code, item) => (code * 31 + hash(item)) | 0, 1),
});

for (const owner of ["ArrayList", "LinkedList"]) {
  statics(owner, {
    "List new()": () => [],
    "List new(def)": (source) => (rank(source) === INT ? [] : [...copied(source)]),
  });
}

const least = (items, comparator) =>
  items.reduce((best, item) => (comparator(item, best) < 0 ? item : best), items.length ? items[0] : noSuchElement());
const reversed = (comparator) => (a, b) => comparator(b, a);

statics("Collections", {
  "void sort(def)"(list) {
    list.sort$1(null);
  },
  "void sort(def,def)"(list, comparator) {
    list.sort$1(comparator);
  },
  "void reverse(def)"(list) {
    convert(notNull(list), "List").reverse();
  },
  "void swap(def,int,int)"(list, a, b) {
    list.set$2(a, list.set$2(b, list.get$1(a)));
  },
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
