// What every Java value has: a type, equality, a hash and text. Also casts, fields and exceptions.

const notNull = (value) => value ?? fail("NullPointerException", "a value is null");
const cannotCast = (value, type) => fail("ClassCastException", `cannot cast ${typeName(value)} to ${type}`);

types({
  "Object def": () => true,
  "Integer int": (value) => typeof value === "number" && value % 1 === 0,
  "Long long": (value) => typeof value === "bigint",
  "Float float": (value) => value instanceof Float,
  "Double double": (value) => rank(value) === DOUBLE,
  "Character char": (value) => value instanceof Char,
  "Boolean boolean": (value) => typeof value === "boolean",
  Number: (value) => rank(value) >= INT && !(value instanceof Char),
  String: (value) => typeof value === "string",
});

const UNBOXED = { Integer: "int", Long: "long", Float: "float", Double: "double", Character: "char" };

function isA(value, type) {
  if (value == null) return false;
  return type.endsWith("[]") ? isArray(value) && value.flavour === type : typeTests[type](value);
}

// Assignment: numbers widen, and anything else must be of the type already.
function convert(value, type) {
  if (typeTests[type]?.(value)) return value;
  if (type in RANKS) return rank(value) <= RANKS[type] ? NARROW[RANKS[type]](value) : cannotCast(notNull(value), type);
  if (value == null) return type === "boolean" || type === "char" ? notNull(value) : null;
  if (isA(value, type)) return value;
  return type in UNBOXED ? convert(value, UNBOXED[type]) : cannotCast(value, type);
}

function cast(value, type) {
  if (typeTests[type]?.(value)) return value;
  const primitive = UNBOXED[type] ?? type;
  if (primitive in RANKS && rank(value) >= INT) return NARROW[RANKS[primitive]](value);
  if (primitive === "char" && rank(value) >= INT) return new Char(NARROW[INT](value) & 0xffff);
  if (primitive === "char" && typeof value === "string" && value.length === 1) return new Char(value.charCodeAt(0));
  return type === "String" && value instanceof Char ? `${value}` : convert(value, type);
}

const equals = (a, b) => (a == null ? b == null : a === b || (typeof a !== "string" && a.equals$1(b)));
const hash = (value) => (value == null ? 0 : value.hashCode$0());
const text = (value) => (typeof value === "string" ? value : value == null ? "null" : value.toString$0());
const compare = (a, b) => a.compareTo$1(b);
const sign = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
const truth = (value) => (typeof value === "boolean" ? value : convert(value, "boolean"));

methods("Object", [Object], {
  "boolean equals(def)": (self, other) =>
    Object.is(self, other) ||
    (self instanceof Leaf && self.constructor === other?.constructor && `${self}` === `${other}`),
  "int hashCode()": (self) => hash(`${self}`),
  "String toString()": (self) => `${self}`,
});

statics("Objects", {
  "boolean equals(def,def)": equals,
  "boolean isNull(def)": (value) => value == null,
  "boolean nonNull(def)": (value) => value != null,
  "int hashCode(def)": hash,
  "String toString(def)": text,
  "String toString(def,def)": (value, otherwise) => text(value ?? otherwise),
  "def requireNonNull(def)": notNull,
});

// JavaScript's maps compare objects by identity, so equal keys are made one object. Emptied for each state.
const internedKeys = new Map();

function keyOf(key) {
  if (typeof key !== "object" || key === null) return key;
  const code = hash(key);
  const alike = internedKeys.get(code) ?? internedKeys.set(code, []).get(code);
  return alike.find((other) => equals(key, other)) ?? (alike.push(key), key);
}

// `x.name` and `x[key]`. Maps and lists override these.
install([Object.prototype], {
  field$(name, getter) {
    return getter ? this[getter]() : unsupported(`${typeName(this)} has no field ${name}`);
  },
  setField$(name) {
    fail("IllegalArgumentException", `cannot set the field ${name} of ${typeName(this)}`);
  },
  at$() {
    fail("IllegalArgumentException", `cannot index ${typeName(this)}`);
  },
  setAt$() {
    this.at$();
  },
  items$() {
    fail("IllegalArgumentException", `cannot iterate over ${typeName(this)}`);
  },
});

const EXCEPTION_PARENTS = {
  Exception: null,
  RuntimeException: "Exception",
  ArithmeticException: "RuntimeException",
  ClassCastException: "RuntimeException",
  ConcurrentModificationException: "RuntimeException",
  DateTimeException: "RuntimeException",
  DateTimeParseException: "DateTimeException",
  IllegalArgumentException: "RuntimeException",
  IllegalStateException: "RuntimeException",
  IndexOutOfBoundsException: "RuntimeException",
  NoSuchElementException: "RuntimeException",
  NullPointerException: "RuntimeException",
  NumberFormatException: "IllegalArgumentException",
  UnsupportedOperationException: "RuntimeException",
};
const descends = (name, ancestor) =>
  name === ancestor || (name in EXCEPTION_PARENTS && descends(EXCEPTION_PARENTS[name], ancestor));

for (const name in EXCEPTION_PARENTS) {
  types({ [name]: (value) => value instanceof JavaError && descends(value.name, name) });
  statics(name, {
    [`${name} new()`]: () => new JavaError(name, "", true),
    [`${name} new(String)`]: (message) => new JavaError(name, message, true),
  });
}

methods("Exception", [JavaError], {
  "String getMessage()": (self) =>
    self.thrownByScript
      ? self.message || null
      : unsupported(`the message of a caught ${self.name} differs from Java's`),
});

// Using null is left to JavaScript to notice.
function asJavaError(error) {
  const used =
    error instanceof TypeError && /^cannot read property '(\w+)\$(\d?)' of (null|undefined)/.exec(error.message);
  if (!used) return error;
  return new JavaError("NullPointerException", used[2] ? `${used[1]}() was called on null` : "a value is null");
}

Object.assign(runtime, {
  convert,
  cast,
  isA,
  truth,
  text,
  asJavaError,
  // `Type::name` is the static method of that many arguments, or else a method of the first.
  reference:
    (type, name) =>
    (...values) => {
      const method = runtime.statics[type]?.[`${name}$${values.length}`];
      return method ? method(...values) : runtime.bound(values[0], name)(...values.slice(1));
    },
  bound:
    (receiver, name) =>
    (...values) =>
      receiver[`${name}$${values.length}`](...values),
});
