// Time zones. The sandbox has no zone database, so it is handed the rules of the zones that a script names.

class Zone extends Leaf {
  // `offsets[n]` holds until `changes[n]`. All are in milliseconds.
  constructor(id, offsets, changes = []) {
    super();
    Object.assign(this, { id, offsets, changes });
  }
  toString() {
    return this.id;
  }
  json() {
    return stringify(this.id);
  }
  stored() {
    return ["Zone", this.id];
  }
  static restored(packed) {
    return zoneOf(packed[1]);
  }

  offsetAt(millis) {
    let low = 0,
      high = this.changes.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.changes[middle] <= millis) low = middle + 1;
      else high = middle;
    }
    return this.offsets[low] ?? unsupported(`the rules of ${this.id} are known from 1900 to 2100 only`);
  }

  // As in Java: a skipped time moves later, and a repeated one keeps the preferred offset, or else takes the first.
  instantOf(local, preferred) {
    const before = this.offsetAt(local - DAY),
      after = this.offsetAt(local + DAY);
    return (
      local -
      ([preferred, before, after].find((offset) => offset !== undefined && this.offsetAt(local - offset) === offset) ??
        before)
    );
  }
}
leaves.set("Zone", Zone);

const SECOND = 1000,
  MINUTE = 60 * SECOND,
  HOUR = 60 * MINUTE,
  DAY = 24 * HOUR;
const UTC = new Zone("Z", [0]);
const namedZones = new Map([
  ["Z", UTC],
  ["UTC", new Zone("UTC", [0])],
  ["GMT", new Zone("GMT", [0])],
]);
const padded = (number, width = 2) => `${number}`.padStart(width, "0");

function offsetText(offset, separator = ":") {
  const minutes = Math.trunc(Math.abs(offset) / MINUTE);
  return (offset < 0 ? "-" : "+") + padded(Math.trunc(minutes / 60)) + separator + padded(minutes % 60);
}

const fixedZone = (offset) => (offset ? new Zone(offsetText(offset), [offset]) : UTC);

function zoneOf(id) {
  if (namedZones.has(id)) return namedZones.get(id);
  const [, prefix, side, hours, minutes = 0] =
    /^(UTC|GMT)?([+-])(\d\d?)(?::?(\d\d))?$/.exec(id) ??
    unsupported(`the time zone ${stringify(id)} is unknown; its name must be written in the script or its params`);
  const zone = fixedZone(Number(side + 1) * (hours * HOUR + minutes * MINUTE));
  return prefix ? new Zone(prefix + (zone === UTC ? "" : zone.id), zone.offsets) : zone;
}

types({ "ZoneId ZoneOffset": (value) => value instanceof Zone });
statics("ZoneId", { "ZoneId of(String)": zoneOf });
statics("ZoneOffset", {
  "ZoneOffset UTC": UTC,
  "ZoneOffset of(String)": zoneOf,
  "ZoneOffset ofHours(int)": (hours) => fixedZone(hours * HOUR),
});
methods("ZoneId", [Zone], {
  "String getId()": (self) => self.id,
  "int getTotalSeconds()": (self) => (self.offsets[0] / SECOND) | 0,
});
