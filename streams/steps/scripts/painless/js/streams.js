// Streams, which are as lazy as Java's, and Optional.

class Stream extends Leaf {
  // `type` is the primitive type of an IntStream and its kin.
  constructor(items, type) {
    super();
    Object.assign(this, { items, type });
  }
  with(items) {
    return new Stream(items, this.type);
  }
}

class Optional extends Leaf {
  constructor(value, type) {
    super();
    Object.assign(this, { value: value ?? null, type });
  }
  toString() {
    return this.value === null ? "Optional.empty" : `Optional[${text(this.value)}]`;
  }
}

types({
  "Stream IntStream LongStream DoubleStream": (value) => value instanceof Stream,
  "Optional OptionalInt OptionalLong OptionalDouble": (value) => value instanceof Optional,
  "Comparator Collector Function BiFunction Predicate Supplier Consumer": (value) => typeof value === "function",
});

const mapped = (stream, change, type) =>
  new Stream(
    stream.items.map((item) => (type ? convert(change(item), type) : change(item))),
    type,
  );

// Java compensates for rounding as it adds doubles.
function sumOfDoubles(items) {
  let sum = 0,
    error = 0,
    simple = 0;
  for (const item of items) {
    const value = asDouble(item),
      corrected = value - error,
      next = sum + corrected;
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
  "def reduce(def,def)": (self, start, join) =>
    self.items.reduce((a, b) => join(a, b), convert(start, self.type ?? "def")),
  "def collect(def)": (self, collector) => collector([...self.items]),
  "def toArray()": (self) => flavoured(`${self.type ?? "def"}[]`, [...self.items]),
});

for (const [owner, type] of [
  ["IntStream", "int"],
  ["LongStream", "long"],
  ["DoubleStream", "double"],
]) {
  signatures.methods[owner] = { sum$0: type, filter$1: owner, map$1: owner, distinct$0: owner, limit$1: owner };
}

statics("IntStream", {
  "IntStream range(int,int)": (from, to) =>
    new Stream(
      (function* () {
        while (from < to) yield from++;
      })(),
      "int",
    ),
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
  "void ifPresent(def)"(self, action) {
    if (self.value !== null) action(self.value);
  },
  "Optional map(def)": (self, change) => new Optional(self.value === null ? null : change(self.value)),
  "Optional filter(def)": (self, predicate) =>
    self.value !== null && truth(predicate(self.value)) ? self : new Optional(),
});

statics("Optional", {
  "Optional empty()": () => new Optional(),
  "Optional of(def)": (value) => new Optional(notNull(value)),
  "Optional ofNullable(def)": (value) => new Optional(value),
});
