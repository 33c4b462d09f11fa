// Instant, ZonedDateTime, LocalDateTime and LocalDate. The local ones are held as if they were in UTC.

class Time extends Leaf {
  // `extra` is the nanoseconds past the millisecond.
  constructor(millis, extra = 0, zone = UTC) {
    super();
    this.millis = millis;
    this.extra = extra;
    this.zone = zone;
  }
  stored() {
    // Two small numbers are written and read several times as fast as a large one.
    const days = (this.millis / DAY) | 0,
      packed = [this.constructor.name, days, (this.millis - days * DAY) | 0];
    if (this.extra !== 0 || this.zone !== UTC) packed.push(this.extra, this.zone.id);
    return packed;
  }
  static restored(packed) {
    const millis = packed[1] * DAY + packed[2];
    return packed.length === 3 ? new this(millis, 0, UTC) : new this(millis, packed[3], zoneOf(packed[4]));
  }
  json() {
    return `"${new Date(this.millis).toISOString()}"`;
  }

  get offset() {
    return this.zone.offsetAt(this.millis);
  }
  get local() {
    return new Date(this.millis + this.offset);
  }
  get nanos() {
    return BigInt(this.millis) * NANOS.MILLIS + BigInt(this.extra);
  }
  get nano() {
    return (this.millis - Math.floor(this.millis / SECOND) * SECOND) * 1e6 + this.extra;
  }
  get dateText() {
    return this.local.toISOString().slice(0, -14);
  }
  get fractionText() {
    return this.nano ? "." + padded(this.nano, 9).replace(/(000)+$/, "") : "";
  }
  get secondsText() {
    return this.local.toISOString().slice(0, -5);
  }
  get localText() {
    return (this.secondsText + this.fractionText).replace(/:00$/, "");
  }
  get offsetText() {
    return this.offset ? offsetText(this.offset) : "Z";
  }
  get zoneText() {
    return this.offsetText + (this.zone.id === this.offsetText ? "" : `[${this.zone}]`);
  }

  static ofNanos(nanos, zone) {
    const millis = floorDivide(nanos, NANOS.MILLIS);
    if (Math.abs(Number(millis)) > 8e15) unsupported("the date is more than 250,000 years away");
    return new this(Number(millis), Number(nanos - millis * NANOS.MILLIS), zone);
  }

  atLocal(local, extra = this.extra) {
    return new this.constructor(this.zone.instantOf(Number(local), this.offset), extra, this.zone);
  }

  // Days and longer units follow the wall clock; shorter ones follow the time line.
  plus(count, unit) {
    if (unit in MONTHS_IN) {
      const date = this.local,
        day = date.getUTCDate();
      date.setUTCMonth(date.getUTCMonth() + Number(count) * MONTHS_IN[unit] + 1, 0);
      return this.atLocal(date.setUTCDate(Math.min(day, date.getUTCDate())));
    }
    if (NANOS[unit] < NANOS.DAYS) return this.constructor.ofNanos(this.nanos + count * NANOS[unit], this.zone);
    return this.atLocal(Number(this.local) + Number((count * NANOS[unit]) / NANOS.MILLIS));
  }

  until(end, unit) {
    if (NANOS[unit] < NANOS.DAYS) return (end.nanos - this.nanos) / NANOS[unit];
    const from = new LocalDateTime(Number(this.local), this.extra);
    const to = new LocalDateTime(end.millis + this.zone.offsetAt(end.millis), end.extra);
    if (unit in NANOS) return (to.nanos - from.nanos) / NANOS[unit];
    const days = Number((to.nanos - from.nanos) / NANOS.DAYS),
      last = new Date(from.millis + days * DAY);
    const place = (date) => (date.getUTCFullYear() * 12 + date.getUTCMonth()) * 32 + date.getUTCDate();
    return BigInt(Math.trunc((place(last) - place(from.local)) / 32 / MONTHS_IN[unit]));
  }
}

class Instant extends Time {
  toString() {
    return `${this.secondsText}${this.fractionText}Z`;
  }
}
class ZonedDateTime extends Time {
  toString() {
    return this.localText + this.zoneText;
  }
}
class LocalDateTime extends Time {
  toString() {
    return this.localText;
  }
  json() {
    return stringify(`${this}`);
  }
}
class LocalDate extends Time {
  toString() {
    return this.dateText;
  }
  json() {
    return stringify(`${this}`);
  }
}

const ISO_TIME =
  /^(\d{4}-\d\d-(\d\d))(?:T(\d\d:\d\d)(?:(:\d\d)(?:\.(\d{1,9}))?)?(Z|[+-]\d\d(?::?\d\d)?)?(?:\[(.+)\])?)?$/;

// Null unless it is a valid time. A time with no offset is in UTC.
function parseIso(string) {
  const [, date, day, clock, seconds = ":00", fraction = "", offset, region] = ISO_TIME.exec(string) ?? [];
  const local = new Date(`${date}T${clock ?? "00:00"}${seconds}Z`);
  if (local.getUTCDate() !== Number(day)) return null;
  const nano = Number(fraction.padEnd(9, "0")),
    zone = offset ? zoneOf(offset) : UTC;
  const time = new ZonedDateTime(
    local - zone.offsets[0] + Math.floor(nano / 1e6),
    nano % 1e6,
    region ? zoneOf(region) : zone,
  );
  return { time, kind: !clock ? LocalDate : offset ? ZonedDateTime : LocalDateTime };
}

function parseAs(kind, written, value) {
  // A field that is a keyword in Elasticsearch may have been read here as a date.
  if (value instanceof Time) return new kind(value.millis, value.extra);
  const parsed = parseIso(convert(notNull(value), "String"));
  if (parsed?.kind !== written) fail("DateTimeParseException", `text ${stringify(value)} could not be parsed`);
  return new kind(parsed.time.millis, parsed.time.extra, kind === ZonedDateTime ? parsed.time.zone : UTC);
}

function timeOf(kind, year, month, day, hour = 0, minute = 0, second = 0, nano = 0, zone = UTC) {
  const date = `${padded(year, 4)}-${padded(month)}-${padded(day)}`;
  const { time } =
    parseIso(`${date}T${padded(hour)}:${padded(minute)}:${padded(second)}.${padded(nano, 9)}`) ??
    fail("DateTimeException", `${date} with that time is invalid`);
  return new kind(zone.instantOf(time.millis), time.extra, zone);
}

const asTime = (value) => (value instanceof Time ? value : cannotCast(notNull(value), "a date"));
const inZone = (time, zone) => new ZonedDateTime(asTime(time).millis, time.extra, convert(notNull(zone), "ZoneId"));
const sameWallClock = (time, zone) => new ZonedDateTime(zone.instantOf(Number(time.local)), time.extra, zone);
const toLocal = (time) => new LocalDateTime(Number(time.local), time.extra);
const order = (a, b) => a.millis - asTime(b).millis || a.extra - b.extra;
const dayOfYear = ({ local }) => Math.floor((local - new Date(local).setUTCMonth(0, 1)) / DAY) + 1;
const weekday = (time) => WEEKDAYS[(time.local.getUTCDay() + 6) % 7];

for (const kind of [Instant, ZonedDateTime, LocalDateTime, LocalDate]) {
  leaves.set(kind.name, kind);
  types({ [kind.name]: (value) => value instanceof kind });
  statics(kind.name, {
    [`${kind.name} parse(def)`]: (value) => parseAs(kind, kind === Instant ? ZonedDateTime : kind, value),
  });
}

statics("Instant", {
  "Instant EPOCH": new Instant(0),
  "Instant ofEpochMilli(long)": (millis) => Instant.ofNanos(millis * NANOS.MILLIS),
  "Instant ofEpochSecond(long)": (seconds) => Instant.ofNanos(seconds * NANOS.SECONDS),
  "Instant ofEpochSecond(long,long)": (seconds, nanos) => Instant.ofNanos(seconds * NANOS.SECONDS + nanos),
});
statics("ZonedDateTime", {
  "ZonedDateTime ofInstant(def,def)": inZone,
  "ZonedDateTime of(int,int,int,int,int,int,int,def)": (...parts) => timeOf(ZonedDateTime, ...parts),
});
statics("LocalDateTime", { "LocalDateTime ofInstant(def,def)": (time, zone) => toLocal(inZone(time, zone)) });
statics("LocalDate", { "LocalDate of(int,int,int)": (...parts) => timeOf(LocalDate, ...parts) });
