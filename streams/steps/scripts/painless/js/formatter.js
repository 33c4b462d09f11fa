// DateTimeFormatter, for writing. Names are in English.

class Formatter extends Leaf {
  constructor(write, zone) {
    super();
    Object.assign(this, { write, zone });
  }
}

const year = (time, width) => (width === 2 ? padded(time.getYear$0() % 100) : padded(time.getYear$0(), width));
const named = (constant, width, locale) => constant.getDisplayName$2({ name: width === 4 ? "FULL" : "SHORT" }, locale);
const offsetIn = (time, width) =>
  offsetText(time.offset, width === 3 ? ":" : "").replace(/00$/, width === 1 ? "" : "00");

const LETTERS = {
  y: year,
  u: year,
  M: (time, width, locale) =>
    width > 2 ? named(time.getMonth$0(), width, locale) : padded(time.getMonthValue$0(), width),
  d: (time, width) => padded(time.getDayOfMonth$0(), width),
  D: (time, width) => padded(dayOfYear(time), width),
  E: (time, width, locale) => named(weekday(time), width, locale),
  a: (time) => (time.getHour$0() < 12 ? "AM" : "PM"),
  H: (time, width) => padded(time.getHour$0(), width),
  h: (time, width) => padded(time.getHour$0() % 12 || 12, width),
  m: (time, width) => padded(time.getMinute$0(), width),
  s: (time, width) => padded(time.getSecond$0(), width),
  S: (time, width) => padded(time.nano, 9).slice(0, width),
  X: (time, width) => (time.offset ? offsetIn(time, width) : "Z"),
  x: offsetIn,
  Z: (time) => offsetText(time.offset, ""),
  V: (time) => time.zone.id,
};

const ofPattern = (pattern, locale) =>
  new Formatter((time) =>
    pattern.replace(/'((?:[^']|'')*)'|([A-Za-z[\]])\2*/g, (run, quoted, letter) => {
      if (quoted !== undefined) return quoted.replaceAll("''", "'") || "'";
      const known = letter in LETTERS && run.length <= ({ S: 9, Z: 3, X: 3, x: 3 }[letter] ?? 4);
      return known
        ? LETTERS[letter](time, run.length, locale)
        : unsupported(`the date pattern ${run} is not supported`);
    }),
  );

const isoLocal = (time) => time.secondsText + time.fractionText.replace(/0+$/, "");

types({ DateTimeFormatter: (value) => value instanceof Formatter });

statics("DateTimeFormatter", {
  "DateTimeFormatter ofPattern(String)": ofPattern,
  "DateTimeFormatter ofPattern(String,Locale)": ofPattern,
  "DateTimeFormatter ISO_INSTANT": new Formatter((time) => `${time.toInstant$0()}`),
  "DateTimeFormatter ISO_LOCAL_DATE": new Formatter((time) => time.dateText),
  "DateTimeFormatter ISO_LOCAL_DATE_TIME": new Formatter(isoLocal),
  "DateTimeFormatter ISO_OFFSET_DATE_TIME": new Formatter((time) => isoLocal(time) + time.offsetText),
  "DateTimeFormatter ISO_ZONED_DATE_TIME": new Formatter((time) => isoLocal(time) + time.zoneText),
});

methods("DateTimeFormatter", [Formatter], {
  "String format(def)": (self, time) =>
    self.write(
      self.zone && (time instanceof Instant || time instanceof ZonedDateTime) ? inZone(time, self.zone) : asTime(time),
    ),
  "DateTimeFormatter withZone(def)": (self, zone) => new Formatter(self.write, zone),
});

methods("ZonedDateTime", [Time], { "String format(def)": (self, formatter) => formatter.format$1(self) });
