// Streams, which are as lazy as Java's, with Optional, Collectors and Comparator.

class Stream extends Leaf {
  // `type` is the primitive type of an IntStream and its kin.
  constructor(items, type) { super(); Object.assign(this, { items, type }); }
  with(items) { return new Stream(items, this.type); }
}

class Optional extends Leaf {
  constructor(value, type) { super(); Object.assign(this, { value: value ?? null, type }); }
  toString() { return this.value === null ? "Optional.empty" : `Optional[${text(this.value)}]`; }
}

types({
  "Stream IntStream LongStream DoubleStream": (value) => value instanceof Stream,
  "Optional OptionalInt OptionalLong OptionalDouble": (value) => value instanceof Optional,
  "Comparator Collector Function BiFunction Predicate Supplier Consumer": (value) => typeof value === "function",
});

const mapped = (stream, change, type) =>
  new Stream(stream.items.map((item) => (type ? convert(change(item), type) : change(item))), type);

// Java compensates for rounding as it adds doubles.
function sumOfDoubles(items) {
  let sum = 0, error = 0, simple = 0;
  for (const item of items) {
    const value = asDouble(item), corrected = value - error, next = sum + corrected;
    error = next - sum - corrected;
    sum = next;
    simple += value;
  }
  return Number.isNaN(sum - error) && Math.abs(simple) === Infinity ? simple : sum - error;
}

function sum(items, type) {
  return type === "double" ? double(sumOfDoubles(items)) : items.reduce((a, b) => runtime.add(a, b), convert(0, type));
}

const mean = (items, type) => double(asDouble(sum(items, type === "double" ? type : "long")) / items.length);
const ifAny = (stream, reduce, type = stream.type) => {
  const items = [...stream.items];
  return new Optional(items.length ? reduce(items) : null, type);
};

methods("Collection", [Array, Set, View], { "Stream stream()": (self) => new Stream(self.items$().values()) });

methods("Stream", [Stream], {
  "Stream filter(def)": (self, predicate) => self.with(self.items.filter(holds(predicate))),
  "Stream map(def)": (self, change) => mapped(self, change, self.type),
  "Stream mapToObj(def)": (self, change) => mapped(self, change),
  "IntStream mapToInt(def)": (self, change) => mapped(self, change, "int"),
  "LongStream mapToLong(def)": (self, change) => mapped(self, change, "long"),
  "DoubleStream mapToDouble(def)": (self, change) => mapped(self, change, "double"),
  "Stream boxed()": (self) => new Stream(self.items),
  "Stream flatMap(def)": (self, change) => self.with(self.items.flatMap((item) => change(item)?.items ?? [])),
  "Stream distinct()"(self) {
    const seen = new Set();
    return self.with(self.items.filter((item) => seen.add$1(item)));
  },
  "Stream sorted()": (self) => self.with([...self.items].sort(compare).values()),
  "Stream sorted(def)": (self, comparator) => self.with([...self.items].sort(comparator).values()),
  "Stream limit(double)": (self, count) => self.with(self.items.take(count)),
  "Stream skip(double)": (self, count) => self.with(self.items.drop(count)),
  "void forEach(def)": (self, action) => self.items.forEach((item) => action(item)),
  "boolean anyMatch(def)": (self, predicate) => self.items.some(holds(predicate)),
  "boolean allMatch(def)": (self, predicate) => self.items.every(holds(predicate)),
  "boolean noneMatch(def)": (self, predicate) => !self.items.some(holds(predicate)),
  "long count()": (self) => [...self.items].length,
  "def sum()": (self) => sum([...self.items], self.type ?? unsupported("sum needs mapToInt, mapToLong or mapToDouble")),
  "Optional average()": (self) => ifAny(self, (items) => mean(items, self.type), "double"),
  "Optional min()": (self) => ifAny(self, (items) => least(items, compare)),
  "Optional max()": (self) => ifAny(self, (items) => least(items, reversed(compare))),
  "Optional min(def)": (self, comparator) => ifAny(self, (items) => least(items, comparator)),
  "Optional max(def)": (self, comparator) => ifAny(self, (items) => least(items, reversed(comparator))),
  "Optional findFirst()": (self) => new Optional(self.items.next().value, self.type),
  "Optional findAny()": (self) => new Optional(self.items.next().value, self.type),
  "Optional reduce(def)": (self, join) => ifAny(self, (items) => items.reduce((a, b) => join(a, b))),
  "def reduce(def,def)": (self, start, join) => self.items.reduce((a, b) => join(a, b), convert(start, self.type ?? "def")),
  "def collect(def)": (self, collector) => collector([...self.items]),
  "def toArray()": (self) => flavoured(`${self.type ?? "def"}[]`, [...self.items]),
});

for (const [owner, type] of [["IntStream", "int"], ["LongStream", "long"], ["DoubleStream", "double"]]) {
  signatures.methods[owner] = { sum$0: type, filter$1: owner, map$1: owner, distinct$0: owner, limit$1: owner };
}

statics("IntStream", {
  "IntStream range(int,int)": (from, to) => new Stream(function* () { while (from < to) yield from++; }(), "int"),
});

const present = (optional) => optional.value ?? noSuchElement();

methods("Optional", [Optional], {
  "boolean isPresent()": (self) => self.value !== null,
  "def get()": present,
  "int getAsInt()": present,
  "long getAsLong()": present,
  "double getAsDouble()": (self) => asDouble(present(self)),
  "def orElse(def)": (self, otherwise) => self.value ?? (self.type ? convert(otherwise, self.type) : otherwise),
  "def orElseGet(def)": (self, make) => self.value ?? self.orElse$1(make()),
  "void ifPresent(def)"(self, action) { if (self.value !== null) action(self.value); },
  "Optional map(def)": (self, change) => new Optional(self.value === null ? null : change(self.value)),
  "Optional filter(def)": (self, predicate) => (self.value !== null && truth(predicate(self.value)) ? self : new Optional()),
});

statics("Optional", {
  "Optional empty()": () => new Optional(),
  "Optional of(def)": (value) => new Optional(notNull(value)),
  "Optional ofNullable(def)": (value) => new Optional(value),
});

const each = (items, change, type = "def") => items.map((item) => convert(change(item), type));
const joining = (separator, before = "", after = "") => (items) => before + items.map(text).join(separator) + after;

const groupingBy = (keyFor, collector = (items) => items) => (items) =>
  new Map([...groupBy(items, (item) => notNull(keyFor(item)))].map(([key, group]) => [key, collector(group)]));

const toMap = (keyFor, valueFor, join = () => fail("IllegalStateException", "duplicate key")) => (items) => {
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

const comparing = (keyFor, comparator = compare) => (a, b) => comparator(keyFor(a), keyFor(b));
const then = (first, second) => (a, b) => first(a, b) || second(a, b);
const nulls = (side) => (comparator) => (a, b) =>
  a === null || b === null ? (side * ((a === null) - (b === null))) | 0 : comparator(a, b);

for (const type of ["int", "long", "double"]) {
  const name = type[0].toUpperCase() + type.slice(1);
  const by = (keyFor) => comparing((item) => convert(keyFor(item), type));
  statics("Collectors", {
    [`Collector summing${name}(def)`]: (change) => (items) => sum(each(items, change, type), type),
    [`Collector averaging${name}(def)`]: (change) => (items) => (items.length ? mean(each(items, change, type), type) : double(0)),
  });
  statics("Comparator", { [`Comparator comparing${name}(def)`]: by });
  methods("Comparator", [Function], { [`Comparator thenComparing${name}(def)`]: (self, keyFor) => then(self, by(keyFor)) });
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
