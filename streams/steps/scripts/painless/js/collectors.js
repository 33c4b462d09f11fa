// Collectors and comparators, which are plain functions.

const each = (items, change, type = "def") => items.map((item) => convert(change(item), type));
const joining =
  (separator, before = "", after = "") =>
  (items) =>
    before + items.map(text).join(separator) + after;

const groupingBy =
  (keyFor, collector = (items) => items) =>
  (items) =>
    new Map([...groupBy(items, (item) => notNull(keyFor(item)))].map(([key, group]) => [key, collector(group)]));

const toMap =
  (keyFor, valueFor, join = () => fail("IllegalStateException", "duplicate key")) =>
  (items) => {
    const map = new Map();
    for (const item of items) map.merge$3(keyFor(item), valueFor(item), join);
    return map;
  };

statics("Collectors", {
  "Collector toList()": () => (items) => items,
  "Collector toSet()": () => setOf,
  "Collector toCollection(def)": (make) => (items) => {
    const collection = make();
    collection.addAll$1(items);
    return collection;
  },
  "Collector toMap(def,def)": toMap,
  "Collector toMap(def,def,def)": toMap,
  "Collector joining()": () => joining(""),
  "Collector joining(String)": joining,
  "Collector joining(String,String,String)": joining,
  "Collector counting()": () => (items) => BigInt(items.length),
  "Collector groupingBy(def)": groupingBy,
  "Collector groupingBy(def,def)": groupingBy,
  "Collector mapping(def,def)": (change, collector) => (items) => collector(each(items, change)),
});

const comparing =
  (keyFor, comparator = compare) =>
  (a, b) =>
    comparator(keyFor(a), keyFor(b));
const then = (first, second) => (a, b) => first(a, b) || second(a, b);
const nulls = (side) => (comparator) => (a, b) =>
  a === null || b === null ? (side * ((a === null) - (b === null))) | 0 : comparator(a, b);

for (const type of ["int", "long", "double"]) {
  const name = type[0].toUpperCase() + type.slice(1);
  const by = (keyFor) => comparing((item) => convert(keyFor(item), type));
  statics("Collectors", {
    [`Collector summing${name}(def)`]: (change) => (items) => sum(each(items, change, type), type),
    [`Collector averaging${name}(def)`]: (change) => (items) =>
      items.length ? mean(each(items, change, type), type) : double(0),
  });
  statics("Comparator", { [`Comparator comparing${name}(def)`]: by });
  methods("Comparator", [Function], {
    [`Comparator thenComparing${name}(def)`]: (self, keyFor) => then(self, by(keyFor)),
  });
}

statics("Comparator", {
  "Comparator comparing(def)": comparing,
  "Comparator comparing(def,def)": comparing,
  "Comparator naturalOrder()": () => compare,
  "Comparator reverseOrder()": () => reversed(compare),
  "Comparator nullsFirst(def)": nulls(-1),
  "Comparator nullsLast(def)": nulls(1),
});

methods("Comparator", [Function], {
  "int compare(def,def)": (self, a, b) => self(a, b),
  "Comparator reversed()": reversed,
  "Comparator thenComparing(def)": then,
  "Comparator thenComparing(def,def)": (self, keyFor, comparator) => then(self, comparing(keyFor, comparator)),
});

statics("Function", { "Function identity()": () => (value) => value });
methods("Function", [Function], {
  "def apply(def)": (self, a) => self(a),
  "def apply(def,def)": (self, a, b) => self(a, b),
  "boolean test(def)": (self, a) => truth(self(a)),
});
