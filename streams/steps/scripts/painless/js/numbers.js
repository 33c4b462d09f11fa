// Math and the boxed types.

const bits = new DataView(new ArrayBuffer(8));
const compareReals = (a, b) => sign(a, b) || (a === b ? sign(1 / a, 1 / b) : (a !== a) - (b !== b));
const badNumber = (digits) => fail("NumberFormatException", `for input string ${stringify(digits)}`);

function parseWhole(digits, size, radix = 10) {
  const [, minus, rest] = /^(?:\+|(-))?([0-9a-z]+)$/i.exec(digits) ?? badNumber(digits);
  let value = 0n;
  for (const digit of rest) {
    if (!(parseInt(digit, 36) < radix) || value > LONG_MAX) badNumber(digits);
    value = value * BigInt(radix) + BigInt(parseInt(digit, 36));
  }
  if (minus) value = -value;
  return BigInt.asIntN(size, value) === value ? value : badNumber(digits);
}

function parseReal(digits) {
  const match = /^([+-]?(?:NaN|Infinity))$|^([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)[fFdD]?$/.exec(digits.trim$0());
  return match ? Number(match[1] ?? match[2]) : badNumber(digits);
}

methods("Number", [Number, BigInt, Double, Float], {
  "int intValue()": NARROW[INT],
  "long longValue()": NARROW[LONG],
  "float floatValue()": NARROW[FLOAT],
  "double doubleValue()": asDouble,
  "boolean isNaN()": (self) => Number.isNaN(asDouble(self)),
  "boolean isInfinite()": (self) => Math.abs(asDouble(self)) === Infinity,
  "String toString()": (self) => (typeof self === "number" && rank(self) === DOUBLE ? decimalText(self) : `${self}`),
  "int compareTo(def)"(self, other) {
    if (typeof self === "bigint" && typeof other === "bigint") return self < other ? -1 : self > other ? 1 : 0;
    const own = rank(self);
    if (!(rank(other) <= own)) cannotCast(notNull(other), typeName(self));
    if (own <= LONG) return sign(self, NARROW[own](other));
    return compareReals(unboxed(self), unboxed(NARROW[own](other)));
  },
  "int hashCode()"(self) {
    if (rank(self) === INT) return self;
    if (rank(self) === FLOAT) return (bits.setFloat32(0, self.value), bits.getInt32(0));
    if (rank(self) === LONG) bits.setBigInt64(0, self);
    else bits.setFloat64(0, unboxed(self));
    return bits.getInt32(0) ^ bits.getInt32(4);
  },
});

methods("Boolean", [Boolean], {
  "boolean booleanValue()": (self) => self,
  "int compareTo(def)": (self, other) => self - truth(other),
  "int hashCode()": (self) => (self ? 1231 : 1237),
});

methods("Character", [Char], {
  "char charValue()": (self) => self,
  "int compareTo(def)": (self, other) => self.value - convert(other, "char").value,
  "int hashCode()": (self) => self.value,
});

for (const [owner, type, size, parser, narrow] of [
  ["Integer", "int", 32, "parseInt", Number],
  ["Long", "long", 64, "parseLong", BigInt],
]) {
  const limit = 2n ** BigInt(size - 1);
  statics(owner, {
    [`${type} MAX_VALUE`]: narrow(limit - 1n),
    [`${type} MIN_VALUE`]: narrow(-limit),
    [`${type} ${parser}(String)`]: (digits) => narrow(parseWhole(digits, size)),
    [`${type} ${parser}(String,int)`]: (digits, radix) => narrow(parseWhole(digits, size, radix)),
    [`${owner} valueOf(${type})`]: (value) => value,
    [`int compare(${type},${type})`]: sign,
    [`int signum(${type})`]: (value) => sign(Number(value), 0),
    [`${type} max(${type},${type})`]: (a, b) => (a > b ? a : b),
    [`${type} min(${type},${type})`]: (a, b) => (a < b ? a : b),
    [`${type} sum(${type},${type})`]: runtime.add,
    [`String toString(${type})`]: text,
    [`String toHexString(${type})`]: (value) => BigInt.asUintN(size, BigInt(value)).toString(16),
    [`String toBinaryString(${type})`]: (value) => BigInt.asUintN(size, BigInt(value)).toString(2),
  });
}

statics("Double", {
  "double MAX_VALUE": Number.MAX_VALUE,
  "double MIN_VALUE": Number.MIN_VALUE,
  "double NaN": NaN,
  "double POSITIVE_INFINITY": Infinity,
  "double NEGATIVE_INFINITY": -Infinity,
  "double parseDouble(String)": parseReal,
  "Double valueOf(double)": double,
  "int compare(double,double)": compareReals,
  "double max(double,double)": Math.max,
  "double min(double,double)": Math.min,
  "double sum(double,double)": (a, b) => a + b,
  "boolean isNaN(double)": Number.isNaN,
  "boolean isFinite(double)": Number.isFinite,
  "boolean isInfinite(double)": (value) => Math.abs(value) === Infinity,
  "String toString(double)": decimalText,
});

statics("Float", {
  "float MAX_VALUE": float(3.4028235e38),
  "float MIN_VALUE": float(1.4e-45),
  "float parseFloat(String)": (digits) => float(parseReal(digits)),
  "int compare(double,double)": compareReals,
});

statics("Boolean", {
  "Boolean TRUE": true,
  "Boolean FALSE": false,
  "boolean parseBoolean(def)": (word) => text(word).toLowerCase() === "true",
  "Boolean valueOf(def)": truth,
  "int compare(def,def)": compare,
  "String toString(def)": text,
});

const charIs = (pattern) => (char) => pattern.test(`${cast(char, "char")}`);

statics("Character", {
  "boolean isDigit(def)": charIs(/\p{Nd}/u),
  "boolean isLetter(def)": charIs(/\p{L}/u),
  "boolean isLetterOrDigit(def)": charIs(/[\p{L}\p{Nd}]/u),
  "boolean isUpperCase(def)": charIs(/\p{Uppercase}/u),
  "boolean isLowerCase(def)": charIs(/\p{Lowercase}/u),
  "boolean isWhitespace(def)": charIs(/(?![\xa0\u2007\u202f])[\t-\r\x1c-\x1f\p{Z}]/u),
});

// Painless has only the `double` overloads, so Math.max(1, 2) is 2.0.
for (const name of "abs acos asin atan cbrt ceil cos cosh exp expm1 floor log log10 log1p sin sinh sqrt tan tanh".split(
  " ",
)) {
  statics("Math", { [`double ${name}(double)`]: Math[name] });
}
for (const name of ["atan2", "hypot", "max", "min", "pow"])
  statics("Math", { [`double ${name}(double,double)`]: Math[name] });

statics("Math", {
  "double E": Math.E,
  "double PI": Math.PI,
  "long round(double)": (value) => NARROW[LONG](Math.round(value)),
  "double rint(double)": (value) => (Math.abs(value % 1) === 0.5 ? 2 * Math.round(value / 2) : Math.round(value)),
  "double signum(double)": Math.sign,
  "double toDegrees(double)": (value) => value * 57.29577951308232,
  "double toRadians(double)": (value) => value * 0.017453292519943295,
});
