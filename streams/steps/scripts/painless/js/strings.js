// String and StringBuilder.

class StringBuilder extends Leaf {
  constructor(content) {
    super();
    this.content = content;
  }
  toString() {
    return this.content;
  }
  json() {
    return toJson(this.content);
  }
  stored() {
    return ["StringBuilder", this.content];
  }
  static restored(packed) {
    return new StringBuilder(packed[1]);
  }
}
leaves.set("StringBuilder", StringBuilder);

class Locale extends Leaf {}

types({
  StringBuilder: (value) => value instanceof StringBuilder,
  CharSequence: (value) => typeof value === "string" || value instanceof StringBuilder,
  Locale: (value) => value instanceof Locale,
});

const within = (index, size) =>
  index >= 0 && index < size
    ? index
    : fail("IndexOutOfBoundsException", `index ${index} is out of bounds for length ${size}`);

function slice(sequence, from, to) {
  if (from >= 0 && from <= to && to <= sequence.length) return sequence.slice(from, to);
  return fail("IndexOutOfBoundsException", `range ${from} to ${to} is out of bounds for length ${sequence.length}`);
}

function compareStrings(a, b) {
  const shared = Math.min(a.length, b.length);
  for (let at = 0; at < shared; at++) if (a[at] !== b[at]) return a.charCodeAt(at) - b.charCodeAt(at);
  return a.length - b.length;
}

const foldCase = (string) =>
  string.replace(/[^]/g, (char) => {
    const upper = char.toUpperCase();
    return (upper.length === 1 ? upper : char).toLowerCase()[0];
  });

// Java rounds the shortest decimal form half up, where toFixed rounds the binary value.
function fixed(value, places) {
  if (!Number.isFinite(value)) return `${value}`;
  const [mantissa, exponent] = Math.abs(value).toExponential().split("e");
  const digits = mantissa.replace(".", ""),
    scale = BigInt(Number(exponent) - digits.length + 2 + places);
  const tenths = scale < 0n ? BigInt(digits) / 10n ** -scale : BigInt(digits) * 10n ** scale;
  const rounded = `${(tenths + 5n) / 10n}`.padStart(places + 1, "0");
  return (
    (value < 0 || 1 / value < 0 ? "-" : "") +
    (places ? `${rounded.slice(0, -places)}.${rounded.slice(-places)}` : rounded)
  );
}

function format(template, values) {
  let next = 0;
  return template.replace(/%([-0]?)(\d*)(?:\.(\d+))?(.?)/g, (specifier, flag, width, places, kind) => {
    if (kind === "%" || kind === "n") return kind === "n" ? "\n" : "%";
    const value = values[within(next++, values.length)];
    let body;
    if (kind === "s" || value === null) body = text(value).slice(0, places && Number(places));
    else if (kind === "d" && rank(value) <= LONG) body = text(value);
    else if (kind === "f" && rank(value) >= FLOAT) body = fixed(asDouble(value), Number(places ?? 6));
    else unsupported(`cannot format ${typeName(value)} with ${specifier}`);
    if (flag !== "0") return flag ? body.padEnd(width) : body.padStart(width);
    return body[0] === "-" ? "-" + body.slice(1).padStart(width - 1, "0") : body.padStart(width, "0");
  });
}

function splitOnToken(subject, token, limit = -1) {
  const parts = subject.split(token || unsupported("splitOnToken needs a token"));
  if (limit > 0 && parts.length > limit) parts.push(parts.splice(limit - 1).join(token));
  return flavoured("String[]", parts);
}

methods("String", [String], {
  "int length()": (self) => self.length,
  "boolean isEmpty()": (self) => self === "",
  "char charAt(int)": (self, at) => new Char(self.charCodeAt(within(at, self.length))),
  "char[] toCharArray()": (self) =>
    flavoured(
      "char[]",
      self.split("").map((char) => cast(char, "char")),
    ),
  "int compareTo(String)": compareStrings,
  "int compareToIgnoreCase(String)": (self, other) => compareStrings(foldCase(self), foldCase(other)),
  "boolean equalsIgnoreCase(def)": (self, other) => other !== null && foldCase(self) === foldCase(other),
  "boolean contains(String)": (self, part) => self.includes(part),
  "boolean startsWith(String)": (self, part) => self.startsWith(part),
  "boolean endsWith(String)": (self, part) => self.endsWith(part),
  "int indexOf(String)": (self, part) => self.indexOf(part),
  "int indexOf(String,int)": (self, part, from) => self.indexOf(part, from),
  "int lastIndexOf(String)": (self, part) => self.lastIndexOf(part),
  "int lastIndexOf(String,int)": (self, part, from) => (from < 0 ? -1 : self.lastIndexOf(part, from)),
  "String substring(int)": (self, from) => slice(self, from, self.length),
  "String substring(int,int)": slice,
  "String concat(String)": (self, other) => self + other,
  "String replace(String,String)": (self, part, other) => self.replaceAll(part, () => other),
  "String replaceAll(def,def)": (self, pattern, replacement) => replaceMatches(self, pattern, replacement, Infinity),
  "String replaceFirst(def,def)": (self, pattern, replacement) => replaceMatches(self, pattern, replacement, 1),
  "String[] splitOnToken(String)": (self, token) => splitOnToken(self, token),
  "String[] splitOnToken(String,int)": splitOnToken,
  "String toLowerCase()": (self) => self.toLowerCase(),
  "String toLowerCase(Locale)": (self) => self.toLowerCase(),
  "String toUpperCase()": (self) => self.toUpperCase(),
  "String toUpperCase(Locale)": (self) => self.toUpperCase(),
  "String trim()"(self) {
    let from = 0,
      to = self.length;
    while (from < to && self[from] <= " ") from++;
    while (from < to && self[to - 1] <= " ") to--;
    return self.slice(from, to);
  },
  "int hashCode()"(self) {
    let code = 0;
    for (let at = 0; at < self.length; at++) code = (code * 31 + self.charCodeAt(at)) | 0;
    return code;
  },
});

statics("String", {
  "String valueOf(def)": text,
  "String join(String,def)": (separator, items) => items.items$().map(text).join(separator),
  "String format(String,def)": format,
  "String format(Locale,String,def)": (_, template, values) => format(template, values),
});

const ROOT_LOCALE = new Locale();
statics("Locale", { "Locale ROOT": ROOT_LOCALE, "Locale US": new Locale(), "Locale ENGLISH": new Locale() });

statics("StringBuilder", {
  "StringBuilder new()": () => new StringBuilder(""),
  "StringBuilder new(String)": (content) => new StringBuilder(content),
});

methods("StringBuilder", [StringBuilder], {
  "StringBuilder append(def)": (self, value) => ((self.content += text(value)), self),
  "int length()": (self) => self.content.length,
  "void setLength(int)"(self, length) {
    self.content = self.content.slice(0, length).padEnd(length, "\0");
  },
  "boolean equals(def)": (self, other) => self === other,
});
