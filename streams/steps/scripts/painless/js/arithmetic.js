// Java's numbers. An `int` is a whole JavaScript number and a `long` is a BigInt. A `double` is a JavaScript number
// too, unless it is whole: then it is boxed, so that 4.0 never passes for 4.

class Boxed extends Leaf {
  constructor(value) {
    super();
    this.value = value;
  }
  stored() {
    return [this.constructor.name, spelt(this.value)];
  }
  static restored(packed) {
    return new this(Number(packed[1]));
  }
  json() {
    return Number.isFinite(this.value) ? this.toString() : "null";
  }
}
class Double extends Boxed {
  toString() {
    return decimalText(this.value);
  }
}
class Float extends Boxed {
  toString() {
    for (let digits = 2; digits < 10; digits++) {
      const short = Number(this.value.toPrecision(digits));
      if (short !== 0 && Math.fround(short) === this.value) return decimalText(short);
    }
    return decimalText(this.value);
  }
}
class Char extends Boxed {
  toString() {
    return String.fromCharCode(this.value);
  }
  json() {
    return toJson(this.toString());
  }
}
for (const each of [Double, Float, Char]) leaves.set(each.name, each);

const double = (value) => (value % 1 === 0 ? new Double(value) : value);
const float = (value) => new Float(Math.fround(value));
const long = (value) => BigInt.asIntN(64, value);
const LONG_MAX = 2n ** 63n - 1n,
  LONG_MIN = -(2n ** 63n);

function decimalText(value) {
  if (!Number.isFinite(value)) return `${value}`;
  if (value === 0) return 1 / value < 0 ? "-0.0" : "0.0";
  if (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e7) return value % 1 === 0 ? `${value}.0` : `${value}`;
  const [digits, exponent] = (Math.abs(value) === 5e-324 ? value.toExponential(1) : value.toExponential()).split("e");
  return `${digits.includes(".") ? digits : digits + ".0"}E${Number(exponent)}`;
}

const INT = 0,
  LONG = 1,
  FLOAT = 2,
  DOUBLE = 3;
const RANKS = { int: INT, long: LONG, float: FLOAT, double: DOUBLE };

// NaN for anything that is not a number.
function rank(value) {
  if (typeof value === "number") return (value | 0) === value ? INT : DOUBLE;
  if (typeof value === "bigint") return LONG;
  return value instanceof Double ? DOUBLE : value instanceof Float ? FLOAT : value instanceof Char ? INT : NaN;
}

const unboxed = (value) => (typeof value === "object" ? value.value : value);
const asDouble = (value) => (rank(value) >= INT ? Number(unboxed(value)) : cannotCast(notNull(value), "double"));

function asFloat(value) {
  if (typeof value !== "bigint" || (value < 2n ** 53n && value > -(2n ** 53n))) return Math.fround(asDouble(value));
  // Keeping a trace of the low bits avoids rounding twice.
  return Math.fround(Number((value >> 11n) | (value & 2047n ? 1n : 0n)) * 2048);
}

// Java's explicit casts, by rank.
const NARROW = [
  (value) =>
    typeof value === "bigint"
      ? Number(BigInt.asIntN(32, value))
      : Math.max(-(2 ** 31), Math.min(2 ** 31 - 1, unboxed(value))) | 0,
  (value) => {
    const plain = unboxed(value);
    if (typeof plain === "bigint") return plain;
    return plain >= 2 ** 63 ? LONG_MAX : plain <= -(2 ** 63) ? LONG_MIN : BigInt(Math.trunc(plain) || 0);
  },
  (value) => new Float(asFloat(value)),
  (value) => double(asDouble(value)),
];

function cannotApply(symbol, ...operands) {
  operands.forEach(notNull);
  fail("ClassCastException", `cannot apply ${symbol} to ${operands.map(typeName).join(" and ")}`);
}

function operator(symbol, ints, longs, reals, booleans) {
  return (a, b) => {
    if (typeof a === "bigint" && typeof b === "bigint") return BigInt.asIntN(64, longs(a, b));
    switch (Math.max(rank(a), rank(b))) {
      case INT:
        return ints(unboxed(a), unboxed(b)) | 0;
      case LONG:
        return long(longs(BigInt(unboxed(a)), BigInt(unboxed(b))));
      case FLOAT:
        if (reals) return float(reals(asFloat(a), asFloat(b)));
        break;
      case DOUBLE:
        if (reals) return double(reals(Number(unboxed(a)), Number(unboxed(b))));
        break;
    }
    if (booleans && typeof a === "boolean" && typeof b === "boolean") return Boolean(booleans(a, b));
    if (symbol === "+" && (typeof a === "string" || typeof b === "string")) return text(a) + text(b);
    return cannotApply(symbol, a, b);
  };
}

const arithmetic = (symbol, apply) => operator(symbol, apply, apply, apply);
const bitwise = (symbol, apply) => operator(symbol, apply, apply, null, apply);

function division(symbol, apply) {
  const whole = (a, b) => (b ? apply(a, b) : fail("ArithmeticException", "/ by zero"));
  return operator(symbol, whole, whole, apply);
}

function shift(symbol, ints, longs) {
  return (a, b) => {
    if (!(rank(a) <= LONG && rank(b) <= LONG)) cannotApply(symbol, a, b);
    const by = NARROW[INT](b);
    return rank(a) === INT ? ints(unboxed(a), by) | 0 : long(longs(a, BigInt(by & 63)));
  };
}

function comparison(symbol, apply) {
  return (a, b) => {
    if (typeof a === typeof b && (typeof a === "number" || typeof a === "bigint")) return apply(a, b);
    switch (Math.max(rank(a), rank(b))) {
      case INT:
        return apply(unboxed(a), unboxed(b));
      // QuickJS misorders a negative BigInt and a negative number, so the two kinds never meet.
      case LONG:
        return apply(BigInt(unboxed(a)), BigInt(unboxed(b)));
      case FLOAT:
        return apply(asFloat(a), asFloat(b));
      case DOUBLE:
        return apply(asDouble(a), asDouble(b));
    }
    return symbol === "==" ? equals(a, b) : cannotApply(symbol, a, b);
  };
}

const equalNumbers = comparison("==", (a, b) => a === b);

Object.assign(runtime, {
  double,
  float,
  add: arithmetic("+", (a, b) => a + b),
  subtract: arithmetic("-", (a, b) => a - b),
  multiply: operator(
    "*",
    Math.imul,
    (a, b) => a * b,
    (a, b) => a * b,
  ),
  divide: division("/", (a, b) => a / b),
  remainder: division("%", (a, b) => a % b),
  and: bitwise("&", (a, b) => a & b),
  or: bitwise("|", (a, b) => a | b),
  xor: bitwise("^", (a, b) => a ^ b),
  shiftLeft: shift(
    "<<",
    (a, b) => a << b,
    (a, b) => a << b,
  ),
  shiftRight: shift(
    ">>",
    (a, b) => a >> b,
    (a, b) => a >> b,
  ),
  shiftUnsigned: shift(
    ">>>",
    (a, b) => a >>> b,
    (a, b) => BigInt.asUintN(64, a) >> b,
  ),
  less: comparison("<", (a, b) => a < b),
  atMost: comparison("<=", (a, b) => a <= b),
  greater: comparison(">", (a, b) => a > b),
  atLeast: comparison(">=", (a, b) => a >= b),
  equal: (a, b) => (typeof a === "string" ? a === b : equalNumbers(a, b)),
  identical: (a, b) => (a instanceof Boxed ? equals(a, b) : a === b),
  // `x += y` casts back to the type of x, even through `def`.
  castLike(before, after) {
    if (typeof after === "string" || typeof after === "boolean") return after;
    return before instanceof Char ? cast(after, "char") : NARROW[rank(before)](after);
  },
});
