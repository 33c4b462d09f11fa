// Duration, ChronoUnit and the other constants of java.time.

class Duration extends Leaf {
  constructor(nanos) {
    super();
    this.nanos = nanos;
  }
  json() {
    return stringify(`${this}`);
  }
  stored() {
    return ["Duration", `${this.nanos}`];
  }
  static restored(packed) {
    return new Duration(BigInt(packed[1]));
  }
  get seconds() {
    return floorDivide(this.nanos, NANOS.SECONDS);
  }

  toString() {
    const minus = this.nanos < 0n ? "-" : "",
      size = minus ? -this.nanos : this.nanos,
      rest = size % NANOS.MINUTES;
    const part = (count, letter) => (count ? minus + count + letter : "");
    const seconds = `${rest / NANOS.SECONDS}.${padded(rest % NANOS.SECONDS, 9)}`.replace(/\.?0*$/, "");
    const parts = part(size / NANOS.HOURS, "H") + part((size / NANOS.MINUTES) % 60n, "M") + part(rest && seconds, "S");
    return `PT${parts || "0S"}`;
  }
}

class Constant extends Leaf {
  constructor(type, name, number) {
    super();
    Object.assign(this, { type, name, number });
  }
  get title() {
    return this.name[0] + this.name.slice(1).toLowerCase();
  }
  toString() {
    return this.type === "ChronoUnit" ? this.title : this.name;
  }
  json() {
    return stringify(`${this}`);
  }
  stored() {
    return ["Constant", this.type, this.name];
  }
  static restored([, type, name]) {
    return runtime.statics[type][name];
  }
}
leaves.set("Duration", Duration).set("Constant", Constant);

const NANOS = {
  NANOS: 1n,
  MICROS: 1000n,
  MILLIS: 10n ** 6n,
  SECONDS: 10n ** 9n,
  MINUTES: 60n * 10n ** 9n,
  HOURS: 3600n * 10n ** 9n,
  DAYS: 86400n * 10n ** 9n,
  WEEKS: 604800n * 10n ** 9n,
};
const MONTHS_IN = { MONTHS: 1, YEARS: 12 };
const floorDivide = (a, b) => a / b - (a % b < 0n ? 1n : 0n);

function enumeration(type, names) {
  types({ [type]: (value) => value instanceof Constant && value.type === type });
  return names.split(" ").map((name, at) => {
    const constant = new Constant(type, name, at + 1);
    statics(type, { [`${type} ${name}`]: constant });
    return constant;
  });
}

const UNITS = enumeration("ChronoUnit", Object.keys({ ...NANOS, ...MONTHS_IN }).join(" "));
const WEEKDAYS = enumeration("DayOfWeek", "MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY");
const MONTHS = enumeration(
  "Month",
  "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER",
);
enumeration("TextStyle", "FULL SHORT");

methods("DayOfWeek", [Constant], {
  "int getValue()": (self) => self.number,
  "String name()": (self) => self.name,
  "int compareTo(def)": (self, other) => self.number - convert(notNull(other), self.type).number,
  // Java's root locale has only the short names.
  "String getDisplayName(def,Locale)": (self, style, locale) =>
    style.name === "FULL" && locale !== ROOT_LOCALE ? self.title : self.title.slice(0, 3),
  "long between(def,def)": (self, from, to) => asTime(from).until(asTime(to), self.name),
});
signatures.methods.Month = signatures.methods.DayOfWeek;

types({ Duration: (value) => value instanceof Duration });
const nanosOf = (duration) => convert(notNull(duration), "Duration").nanos;

statics("Duration", {
  "Duration ZERO": new Duration(0n),
  "Duration between(def,def)": (from, to) => new Duration(asTime(from).until(asTime(to), "NANOS")),
  "Duration of(long,def)": (count, unit) => new Duration(count * NANOS[unit.name]),
});

methods("Duration", [Duration], {
  "long getSeconds()": (self) => self.seconds,
  "int getNano()": (self) => Number(self.nanos - self.seconds * NANOS.SECONDS),
  "long toNanos()": (self) => self.nanos,
  "long toMillis()": (self) => self.nanos / NANOS.MILLIS,
  "long toSeconds()": (self) => self.seconds,
  "long toMinutes()": (self) => self.seconds / 60n,
  "long toHours()": (self) => self.seconds / 3600n,
  "long toDays()": (self) => self.seconds / 86400n,
  "boolean isZero()": (self) => self.nanos === 0n,
  "boolean isNegative()": (self) => self.nanos < 0n,
  "Duration abs()": (self) => new Duration(self.nanos < 0n ? -self.nanos : self.nanos),
  "Duration negated()": (self) => new Duration(-self.nanos),
  "Duration plus(def)": (self, other) => new Duration(self.nanos + nanosOf(other)),
  "Duration minus(def)": (self, other) => new Duration(self.nanos - nanosOf(other)),
  "Duration multipliedBy(long)": (self, factor) => new Duration(self.nanos * factor),
  "Duration dividedBy(long)": (self, divisor) => new Duration(divisor ? self.nanos / divisor : runtime.divide(1, 0)),
  "int compareTo(def)": (self, other) => sign(self.seconds, other.seconds) || Number(self.nanos - nanosOf(other)),
});

for (const { name, title } of UNITS.filter((unit) => unit.name in NANOS)) {
  statics("Duration", { [`Duration of${title}(long)`]: (count) => new Duration(count * NANOS[name]) });
  methods("Duration", [Duration], {
    [`Duration plus${title}(long)`]: (self, count) => new Duration(self.nanos + count * NANOS[name]),
    [`Duration minus${title}(long)`]: (self, count) => new Duration(self.nanos - count * NANOS[name]),
  });
}
