// The methods of Instant, ZonedDateTime, LocalDateTime and LocalDate, which all four share.

const epochMillis = (self) => self.millis;
const epochSeconds = (self) => Math.floor(self.millis / SECOND);

methods("ZonedDateTime", [Time], {
  "long getMillis()": epochMillis,
  "long toEpochMilli()": epochMillis,
  "long getEpochSecond()": epochSeconds,
  "long toEpochSecond()": epochSeconds,
  "long toEpochDay()": (self) => Math.floor(self.millis / DAY),
  "int getYear()": (self) => self.local.getUTCFullYear(),
  "int getMonthValue()": (self) => self.local.getUTCMonth() + 1,
  "Month getMonth()": (self) => MONTHS[self.local.getUTCMonth()],
  "int getDayOfMonth()": (self) => self.local.getUTCDate(),
  "int getDayOfYear()": dayOfYear,
  "DayOfWeek getDayOfWeek()": weekday,
  "DayOfWeek getDayOfWeekEnum()": weekday,
  "int getHour()": (self) => self.local.getUTCHours(),
  "int getMinute()": (self) => self.local.getUTCMinutes(),
  "int getSecond()": (self) => self.local.getUTCSeconds(),
  "int getNano()": (self) => self.nano,
  "ZoneId getZone()": (self) => self.zone,
  "ZoneOffset getOffset()": (self) => fixedZone(self.offset),
  "Instant toInstant()": (self) => new Instant(self.millis, self.extra),
  "Instant toInstant(def)": (self, zone) => sameWallClock(self, zone).toInstant$0(),
  "LocalDateTime toLocalDateTime()": toLocal,
  "LocalDate toLocalDate()": (self) => new LocalDate(Math.floor(self.local / DAY) * DAY),
  "ZonedDateTime withZoneSameInstant(def)": inZone,
  "ZonedDateTime withZoneSameLocal(def)": sameWallClock,
  "ZonedDateTime atZone(def)": (self, zone) => (self instanceof Instant ? inZone : sameWallClock)(self, zone),
  "ZonedDateTime atStartOfDay(def)": sameWallClock,
  "boolean isBefore(def)": (self, other) => order(self, other) < 0,
  "boolean isAfter(def)": (self, other) => order(self, other) > 0,
  "boolean isEqual(def)": (self, other) => order(self, other) === 0,
  "int compareTo(def)"(self, other) {
    const apart = self.millis - asTime(other).millis;
    if (apart >= SECOND || apart <= -SECOND) return apart < 0 ? -1 : 1;
    return sign(epochSeconds(self), epochSeconds(other)) || self.nano - other.nano || sign(self.offset, other.offset);
  },
  "long until(def,def)": (self, end, unit) => self.until(asTime(end), unit.name),
  "ZonedDateTime plus(def)": (self, duration) => self.plus(nanosOf(duration), "NANOS"),
  "ZonedDateTime minus(def)": (self, duration) => self.plus(-nanosOf(duration), "NANOS"),
  "ZonedDateTime plus(long,def)": (self, count, unit) => self.plus(count, unit.name),
  "ZonedDateTime minus(long,def)": (self, count, unit) => self.plus(-count, unit.name),
  "ZonedDateTime truncatedTo(def)"(self, unit) {
    if (!(NANOS[unit.name] <= NANOS.DAYS)) fail("DateTimeException", "the unit is too large to truncate to");
    const cut = Time.ofNanos(floorDivide(toLocal(self).nanos, NANOS[unit.name]) * NANOS[unit.name]);
    return self.atLocal(cut.millis, cut.extra);
  },
});

for (const { name, title } of UNITS) {
  methods("ZonedDateTime", [Time], {
    [`ZonedDateTime plus${title}(long)`]: (self, count) => self.plus(count, name),
    [`ZonedDateTime minus${title}(long)`]: (self, count) => self.plus(-count, name),
  });
}

for (const [name, part] of Object.entries({
  DayOfMonth: "Date",
  Hour: "Hours",
  Minute: "Minutes",
  Second: "Seconds",
})) {
  methods("ZonedDateTime", [Time], {
    [`ZonedDateTime with${name}(int)`](self, value) {
      const date = self.local;
      date[`setUTC${part}`](value);
      return date[`getUTC${part}`]() === value
        ? self.atLocal(date)
        : fail("DateTimeException", `invalid ${name} ${value}`);
    },
  });
}
