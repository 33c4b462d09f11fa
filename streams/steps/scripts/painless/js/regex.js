// Pattern and Matcher. The translator has already rewritten each pattern for JavaScript.

class Pattern extends Leaf {
  constructor(source, flags) {
    super();
    this.anywhere = new RegExp(source, flags + "g");
    this.whole = new RegExp(`(?:${source})(?![^])`, flags + "y");
  }
  search(subject, from, regex = this.anywhere) {
    regex.lastIndex = from;
    return regex.exec(subject);
  }
}

class Matcher extends Leaf {
  constructor(pattern, subject) {
    super();
    Object.assign(this, { pattern, subject, next: 0, match: null });
  }
  take(match) {
    if ((this.match = match)) this.next = match.index + Math.max(match[0].length, 1);
    return match !== null;
  }
  get found() {
    return this.match ?? fail("IllegalStateException", "no match found");
  }
}

types({
  Pattern: (value) => value instanceof Pattern,
  Matcher: (value) => value instanceof Matcher,
});

function replaceMatches(subject, pattern, replacement, most) {
  const matcher = new Matcher(convert(pattern, "Pattern"), subject);
  let result = "",
    end = 0;
  while (most-- > 0 && matcher.find$0()) {
    result += subject.slice(end, matcher.match.index) + replacement(matcher);
    end = matcher.end$0();
  }
  return result + subject.slice(end);
}

const expand = (template) => (matcher) =>
  template.replace(/\\([^])|\$(\d+)|\$\{(\w+)\}/g, (_, plain, digits, name) => {
    if (digits === undefined) return plain ?? matcher.namedGroup$1(name) ?? "";
    let used = digits.length;
    while (used > 1 && digits.slice(0, used) >= matcher.match.length) used--;
    return (matcher.group$1(Number(digits.slice(0, used))) ?? "") + digits.slice(used);
  });

methods("Pattern", [Pattern], {
  "Matcher matcher(String)": (self, subject) => new Matcher(self, subject),
  "String[] split(String)"(self, subject) {
    const parts = [],
      matcher = new Matcher(self, subject);
    let end = 0;
    while (matcher.find$0()) {
      if (matcher.end$0() > 0) parts.push(subject.slice(end, matcher.match.index));
      end = matcher.end$0();
    }
    parts.push(subject.slice(end));
    while (end > 0 && parts.at(-1) === "") parts.pop();
    return flavoured("String[]", parts);
  },
});

methods("Matcher", [Matcher], {
  "boolean find()": (self) => self.take(self.pattern.search(self.subject, self.next)),
  "boolean matches()": (self) => self.take(self.pattern.search(self.subject, 0, self.pattern.whole)),
  "String group()": (self) => self.found[0],
  "String group(int)": (self, number) => self.found[within(number, self.found.length)] ?? null,
  "String namedGroup(String)": (self, name) =>
    name in (self.found.groups ?? {})
      ? (self.found.groups[name] ?? null)
      : fail("IllegalArgumentException", `no group ${name}`),
  "int start()": (self) => self.found.index,
  "int end()": (self) => self.found.index + self.found[0].length,
  "String replaceAll(String)": (self, template) =>
    replaceMatches(self.subject, self.pattern, expand(template), Infinity),
  "String replaceFirst(String)": (self, template) => replaceMatches(self.subject, self.pattern, expand(template), 1),
});

const patterns = new Map();

runtime.pattern = (source, flags) => {
  const key = `${flags}/${source}`;
  return patterns.get(key) ?? patterns.set(key, new Pattern(source, flags)).get(key);
};
