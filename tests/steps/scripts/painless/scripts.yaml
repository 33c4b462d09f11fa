# Scripts that must give what Painless gives in OpenSearch. A name that starts with "fails" must fail on both.

# One entity's events. The index is mapped as `mappings` says, and otherwise dynamically.
mappings:
  product: {type: keyword}
  user: {type: keyword}
  status: {type: keyword}
  tags: {type: keyword}
  price: {type: double}
  scores: {type: double}
events:
  - {"@timestamp": "2024-03-09T23:30:05.250Z", product: lamp, quantity: 3, price: 10.0, tags: [red, big, red],
     http: {code: 200, bytes: 9007199254740993}, message: "GET /a/b?x=1 took 35ms", paid: false}
  - {"@timestamp": "2024-03-09T23:29:00.000Z", user: ann, status: created, quantity: 7, price: 2.5,
     http.code: 404, message: "POST /cart took 120ms", shipped: "2024-03-12T08:00:00+02:00"}
  - {"@timestamp": "2024-03-10T07:15:00.001Z", user: bob, status: paid, quantity: -4, price: 1.0e+21, scores: [3.5, 1, 2.25],
     items: [{sku: b, n: 2}, {sku: a, n: 5}], http: {code: 500, bytes: 1}, message: "error", paid: true}
  - {"@timestamp": "2024-03-10T01:00:00.000Z", product: desk, user: ann, status: null, quantity: 10, price: 99.95,
     tags: [], http: {code: 200}, message: "GET /a took 7ms"}

# Each runs alone, with no events.
language:
  whole numbers divide as whole numbers: def a = 7, b = 2; [a / b, -a / b, a % b, -a % b, a / 2.0, 7L / b, 4.0 / b, 1 / 2 * 2.0]
  ints and longs wrap: def i = Integer.MAX_VALUE; long l = Long.MAX_VALUE; [i + 1, i + 1L, i * i, l + 1, l * 3, -Long.MIN_VALUE, -2147483648]
  longs stay exact: def a = 9007199254740993L; [a + 2, a / 3, a * 10, a == 9007199254740992L, a > 9007199254740992L, (double) a]
  literals: "[0x1A, 010, 1e3, 1.5f, 2d, 3F, 0xFFL, 1.0E-5, 'it\\'s', \"a\\\\b\", 0, 0.0]"
  floats round as floats: float f = 0.1f; def g = f * 3; [g, f + 0.2, 16777217 + 0f, (int) (f * 100), '' + g, 1f / 3]
  casts: def d = 3.99; [(int) d, (long) -d, (int) 1e20, (long) 1e30, (int) 4294967297L, (double) 3, (float) d, (int) (0.0 / 0), (int) (char) 'a']
  assignment widens: def i = 3; double d = i; long l = i; float f = 2; int zero; double none; String s; [d, l / 2, f, zero, none, s]
  compound assignment keeps the type of its target: |
    int i = 5; i += 1.5; def j = 5; j *= 1.5; def d = 1.0; d /= 4; long l = 1; l <<= 40; def m = ['n': 0]; m.n += 2.7; m['n']++;
    String s = 'a'; s += 1; s += 2.0; def b = true; b &= false; def t = 'x'; t += null;
    [i, j, d, l, m, s, b, t]
  steps: int i = 0; def l = [10, 20]; l[i++] += 5; def a = i++ + ++i; double d = 0.5; d--; [i, l, a, d, l[1]--, --l[1]]
  bits: def a = -17; [a & 255, a | 4, a ^ 9L, ~a, a << 33, a >> 2, a >>> 28, -17L >>> 60, 1L << 33, true ^ true]
  the conditional promotes only typed numbers with no type to aim for: |
    def a = 1; List l = [1]; def d = l; boolean t = a == 1;
    def m = [:]; m.a = t ? 1 : 2.0; m.b = t ? a : 2.0; m.c = t ? l.size() : 0.5; m.put('d', t ? d.size() : 0.5); m['e'] = t ? l.length : 1.5;
    Map n = m; n.f = t ? 1 : 2.0; n.put('g', t ? 1 : 2.0); def h = t ? 1 : 2.0;
    [m, h, t ? 1 : 2.0, (t ? 1 : 2.0) / 2, (long) (t ? 16777217 : 1f), !t ? 'x' : t ? 'y' : null]
  negative longs against ints: def a = -1099511627776L, b = -5; long c = a; [a < b, c < -5, b >= a, a.compareTo(b), Long.signum(a)]
  equality: |
    def a = 1, b = 1L, c = 1.0, s = 'x', n = null, l = [1];
    [a == b, a.equals(b), a == c, c.equals(1.0), l == [1], l === [1], l == [1L], s == 'x', s != n, n == null, a == s, ['a': [1]] == ['a': [1]]]
  text of values: "'' + 1.0 + ' ' + 1e7 + ' ' + 1234567.0 + ' ' + 0.00012 + ' ' + 5L + null + true + [1, 2.5] + ['a': [:]] + (1 + 2) + -0.0 + 1 / 0.0"
  concatenation goes left to right: def s = 'a'; [1 + 2 + s, s + 1 + 2, (char) 'a' + 1, s + (char) 'b']
  null safety and elvis: |
    def m = ['a':['b':1]], n = null; [m?.a?.b, m.x?.b, n?.size(), n ?: 'none', m.a.b ?: 2, m.x?.y?.z ?: 0]
  instanceof: |
    def r = [];
    for (v in [1, 2L, 3.0, 4f, 'x', [], [:], true, null, new HashSet()]) {
      r.add([v instanceof Integer, v instanceof long, v instanceof Double, v instanceof Number, v instanceof String,
             v instanceof List, v instanceof Map, v instanceof Collection, v instanceof Boolean, v instanceof Object]);
    }
    r
  loops: |
    def r = []; int i = 0;
    while (true) { if (++i > 6) break; if (i % 2 == 0) continue; r.add(i) }
    do { i -= 3 } while (i > 0);
    for (int j = 0, k = 9; j < k; j += 4) r.add(j);
    for (double d : [1, 2]) r.add(d);
    for (x in ['a']) { for (y in ['b', 'c']) { r.add(x + y) } }
    [r, i]
  a last if gives the result: def x = 3; if (x > 5) { 'big' } else if (x > 2) { 'middle' } else { 'small' }
  comments and a trailing comma in text: |
    /* a block
       comment */ def a = 4; // the rest / of a line
    def url = 'http://x/*y*/,]'; [a / 2 /* half */ / 1, url]
  functions: |
    long factorial(int n) { return n <= 1 ? 1 : n * factorial(n - 1); }
    double half(double x) { x / 2 }
    void push(List l, def v) { l.add(v); }
    int size(String s) { s.length() } int size(String a, String b) { size(a) + size(b) }
    def l = []; push(l, factorial(20)); push(l, half(3)); push(l, size('ab', 'c')); l
  lambdas and references: |
    int byLength(String a, String b) { a.length() - b.length() }
    def l = ['ccc', 'a', 'bb'], n = [3, 1, 2], out = []; int offset = 10;
    l.sort(this::byLength); n.sort(Integer::compare); List target = out; l.forEach(target::add);
    [l, n, out, n.stream().map(x -> x + offset).collect(Collectors.toList()), l.stream().map(String::length).collect(Collectors.toList()),
     n.stream().map((double x) -> { if (x > 2) { return 0; } return x / 2; }).collect(Collectors.toList())]
  arrays: |
    double[] a = new double[2]; a[0] = 1; def d = a; d[1] = 3; int[] b = new int[] {4, 5}; String[] s = new String[1]; int sum = 0;
    for (int x : b) sum += x;
    [a[0] / 2, d[1] / 2, b.length, b[-1], s[0], sum]
  exceptions: |
    def r = [];
    try { Integer.parseInt('x') } catch (NumberFormatException e) { r.add('number') }
    try { def n = null; n.size() } catch (ArithmeticException e) { r.add('wrong') } catch (NullPointerException e) { r.add('null') }
    try { def z = 0; r.add(1 / z) } catch (Exception e) { r.add('zero') }
    try { throw new IllegalArgumentException('mine') } catch (RuntimeException e) { r.add(e.getMessage()) }
    r
  names that JavaScript reserves: def function = 1, var = 2, let = 3, m = ['constructor':4]; [function + var + let, m.constructor, m.toString, m.__proto__, m.size, m.length]
  lists: |
    List l = new ArrayList([3, 1, 2]); l.add(1, 9); l.addAll([7, 7]); def old = l.set(0, 4); def gone = l.remove(2);
    [l, old, gone, l.indexOf(7), l.lastIndexOf(7), l.contains(9L), l.contains(9), l.get(1), l[-1], l.length, l.empty, l.subList(1, 3), l.hashCode()]
  lists change in place: |
    def a = [1, 2, 3, 4, 5, 6]; a.removeIf(x -> x % 3 == 0); a.removeAll([1]); a.replaceAll(x -> x * 2);
    def b = [5, 4, 3, 2, 1]; b.subList(0, 3).sort(null); def c = [1, 2, 3, 4]; c.subList(1, 3).clear();
    def d = [1, 2, 3, 4]; def part = d.subList(1, 3); part.add(9); part.remove(0); part.add(0, 8);
    def e = [1, 2, 3, 4]; def it = e.iterator(); while (it.hasNext()) { if (it.next() % 2 == 1) it.remove(); }
    [a, b, c, d, e]
  list shortcuts: |
    def l = [1, 2, 3, 4];
    [l.any(x -> x > 3), l.every(x -> x > 3), l.find(x -> x > 1), l.findAll(x -> x > 2), l.collect(x -> x * 1.5), l.sum(), l.sum(x -> x * 2), l.join('-'), l.groupBy(x -> x % 2 == 0 ? 'even' : 'odd')]
  maps: |
    Map m = new HashMap(); def first = m.put('a', 1); m.putIfAbsent('a', 2); m.b = null; m['c'] = 3; m.putAll(['d': 4]);
    m.merge('a', 5, (a, b) -> a + b); m.compute('e', (k, v) -> v == null ? 1 : v + 1); m.computeIfAbsent('f', k -> []).add(1); m.computeIfPresent('c', (k, v) -> null);
    [m, first, m.getOrDefault('b', 9), m.getOrDefault('z', 9), m.containsKey('b'), m.containsValue(4), m.remove('d'), m.size(), m.isEmpty(), m.empty]
  keys compare by value and type: |
    def m = [:]; m[1] = 'int'; m[1L] = 'long'; m[1.0] = 'double'; m[[1, 2]] = 'list'; m[2.5] = 'fraction';
    [m.size(), m[1], m[1L], m[2.0 / 2], m[[1, 2]], m[2.5], m['1'], new HashSet([1, 1, 1L, 2.0, 2.0, [1], [1]]).size()]
  hash order: |
    def m = [:], s = new HashSet(); for (int i = 0; i < 40; i++) { m['key' + i * 7] = i; s.add(i * 1000003L) }
    [new ArrayList(m.keySet()), new ArrayList(m.values()), s, ['banana': 1, 'apple': 2, 'cherry': 3].toString(), new ArrayList(new HashSet([2.5, 1.0, -3.0]))]
  views write through: |
    def m = ['a': 1, 'b': 2, 'c': 3, 'd': 4, 'e': 5]; m.keySet().remove('a'); m.values().removeIf(v -> v == 2);
    for (Map.Entry e : m.entrySet()) { e.setValue(e.getKey() + e.value) }
    def it = m.entrySet().iterator(); while (it.hasNext()) { if (it.next().key != 'd') it.remove(); }
    [m, m.keySet().contains('d'), m.keySet() == new HashSet(['d']), m.entrySet().toString()]
  ordered maps and sets: |
    def t = new TreeMap(), l = new LinkedHashMap(), s = new TreeSet(); t.putAll(['b': 1, 'c': 2, 'a': 3]); s.addAll([30, 100, 2]); l.z = 1; l.a = 2;
    [t.toString(), t.firstKey(), t.lastEntry().value, l.toString(), s, new LinkedHashSet(['z', 'a', 'z'])]
  sets: |
    Set s = new HashSet(['a', 'b']); def added = [s.add('a'), s.add('c'), s.remove('b'), s.remove('x')]; s.retainAll(['a', 'c', 'q']);
    [s, added, s.containsAll(['a']), s == new HashSet(['c', 'a']), s.size()]
  Collections: |
    def l = [3, 1, 2, 3]; def r = [Collections.max(l), Collections.min(l), Collections.frequency(l, 3), Collections.max(['a', 'bb'], (a, b) -> b.length() - a.length())];
    Collections.sort(l); r.add(new ArrayList(l)); Collections.reverse(l); Collections.swap(l, 0, 3); r.add(new ArrayList(l));
    Collections.sort(l, Collections.reverseOrder()); [r, l, Collections.emptyList(), Collections.nCopies(2, 'x')]
  sorting is stable: |
    def l = []; for (int i = 0; i < 60; i++) l.add([i * 7 % 3, i]);
    l.sort((a, b) -> a[0] - b[0]); l
  comparators: |
    def l = [['n': 'b', 'v': 1], ['n': 'a', 'v': 2], ['n': 'a', 'v': 1]], n = ['b', null, 'a'];
    l.sort(Comparator.comparing(x -> x.n).thenComparingInt(x -> x.v).reversed()); n.sort(Comparator.nullsLast(Comparator.naturalOrder())); [l, n]
  strings: |
    String s = '  Héllo, World ';  def t = s.trim();
    [t, t.length(), t.substring(7), t.substring(1, 4), t.indexOf('l'), t.lastIndexOf('l'), t.indexOf('l', 4), t.toUpperCase(), t.toLowerCase(Locale.ROOT),
     t.replace('l', '$&'), t.contains('Wo'), t.startsWith('H'), t.endsWith('x'), t.isEmpty(), t.equalsIgnoreCase('hÉllo, world'), t.hashCode(),
     'a'.compareTo('d'), 'abc'.compareTo('a'), 'B'.compareToIgnoreCase('a'), String.valueOf(2.0), String.join('/', ['a', 'b'])]
  characters: |
    String s = 'a1 B'; int digits = 0; for (char c : s.toCharArray()) { if (Character.isDigit(c)) digits++; }
    char c = s.charAt(0); c += 2; [digits, '' + c, s.charAt(3) == (char) 'B', s.charAt(1) - (char) '0']
  splitting: "['a,b,,c,'.splitOnToken(','), 'a.b.c'.splitOnToken('.', 2), ''.splitOnToken(','), /\\s*,\\s*/.split('a , b,,'), /-/.split('-a'), /x*/.split('ab')]"
  formatting: |
    StringBuilder b = new StringBuilder(); b.append(1).append('-').append(2.0);
    [b.toString(), String.format('%s has %d, %.2f, %05d, %5s|%-3s|%%', new def[] {'ann', 3L, 1.005, -42, 'x', 'y'}), String.format('%.0f %f', new def[] {0.5, 1e-9})]
  regular expressions: |
    def m = /(?<verb>[A-Z]+) (\S+) took (\d+)ms$/.matcher('GET /a took 35ms'); def all = [], n = /\d+/.matcher('1 22 333');
    while (n.find()) all.add(n.group() + n.start());
    [m.matches(), m.namedGroup('verb'), m.group(3), all, 'abc' =~ /B/i, 'abc' ==~ /b/, 'ab' ==~ /a|ab/,
     /(a)(b)/.matcher('abab').replaceAll('$2$1'), 'a-b-c'.replaceAll(/-/, x -> '+'), 'a-b-c'.replaceFirst(/[a-c]/, x -> x.group().toUpperCase())]
  Math: |
    [Math.max(1, 2), Math.abs(-3L), Math.round(2.5), Math.round(-2.5), Math.round(1.2345 * 100) / 100.0, Math.round(7.0) / 2, Math.floor(-1.5), Math.ceil(1.2),
     Math.pow(2, 10), Math.sqrt(2), Math.log10(1000), Math.rint(2.5), Math.signum(-4), Math.PI, Math.toRadians(90), Math.toDegrees(1)]
  boxed numbers: |
    def a = 5L, d = 2.75;
    [Integer.parseInt('-12') / 5, Long.parseLong('9007199254740993'), Double.parseDouble(' 4 ') / 8, Float.parseFloat('0.1'), Integer.parseInt('ff', 16), Boolean.parseBoolean('TRUE'),
     a.compareTo(7L), d.compareTo(2.75), d.intValue(), a.doubleValue() / 2, Long.compare(2, 1), Double.compare(0.0, -0.0), Integer.max(1, 2), Long.min(4, 3),
     Integer.toString(7), Integer.toHexString(-1), Double.MAX_VALUE, Double.MIN_VALUE, Double.isNaN(0.0 / 0), d.hashCode(), Objects.equals(null, null)]
  streams: |
    def l = [5, 3, 8, 3, 1];
    [l.stream().filter(x -> x > 1).distinct().sorted().skip(1).limit(5).collect(Collectors.toList()), l.stream().mapToInt(x -> x).sum(), l.stream().count(),
     l.stream().mapToDouble(x -> x / 10.0).sum(), l.stream().mapToLong(x -> x).max().getAsLong(), l.stream().mapToInt(x -> x).average().orElse(0),
     [].stream().mapToDouble(x -> x).max().orElse(0), l.stream().anyMatch(x -> x > 7), l.stream().noneMatch(x -> x > 7), l.stream().reduce(0, (a, b) -> a + b),
     l.stream().max(Integer::compare).get(), l.stream().filter(x -> x > 99).findFirst().isPresent(), [[1], [2, 3]].stream().flatMap(x -> x.stream()).toArray(),
     [1, 0].stream().map(x -> 4 / x).findFirst().get(), IntStream.range(0, 4).sum()]
  collectors: |
    def l = ['apple', 'avocado', 'fig'];
    [l.stream().collect(Collectors.joining(', ', '<', '>')), l.stream().collect(Collectors.groupingBy(s -> s.substring(0, 1), Collectors.counting())),
     l.stream().collect(Collectors.toMap(s -> s, s -> s.length())), l.stream().collect(Collectors.toSet()), l.stream().collect(Collectors.averagingInt(s -> s.length())),
     l.stream().collect(Collectors.toCollection(TreeSet::new)), ['a': 2, 'b': 1].entrySet().stream().sorted(Map.Entry.comparingByValue()).map(Map.Entry::getKey).collect(Collectors.toList())]
  dates: |
    ZonedDateTime t = ZonedDateTime.parse('2024-01-31T23:59:07.120+02:00');
    [t.year, t.monthValue, t.getDayOfMonth(), t.dayOfYear, t.dayOfWeek.value, '' + t.month, t.hour, t.nano, t.toEpochSecond(), t.toInstant().toEpochMilli(), t.toString(),
     '' + t.plusMonths(1), '' + t.minusDays(31).plusHours(5), '' + t.truncatedTo(ChronoUnit.DAYS), '' + t.toLocalDate(), '' + t.withHour(0).toInstant(),
     t.isAfter(t.minusNanos(1)), t.compareTo(t.plusNanos(5)), t == t.plusDays(0), '' + ZonedDateTime.of(2020, 2, 29, 1, 2, 0, 0, ZoneId.of('UTC')).plusYears(1)]
  instants and durations: |
    Instant a = Instant.ofEpochMilli(-1500L), b = Instant.parse('1970-01-02T01:01:01.000000500Z'); Duration d = Duration.between(a, b);
    ['' + a, '' + b, a.epochSecond, a.nano, '' + d, d.toMillis(), d.seconds, d.toHours(), '' + d.negated(), d.negated().toMillis(), '' + Duration.ofMinutes(90).plusMillis(10), '' + Duration.ZERO,
     '' + Duration.ofSeconds(10), '' + Duration.ofMillis(-500), '' + a.plus(d), a.until(b, ChronoUnit.MINUTES), ChronoUnit.SECONDS.between(b, a), '' + a.atZone(ZoneOffset.UTC), d.compareTo(Duration.ofDays(1))]
  calendar units: |
    def a = ZonedDateTime.parse('2023-01-31T12:00:00Z'), r = [];
    for (s in ['2023-02-28T12:00:00Z', '2023-03-31T11:59:59Z', '2023-03-31T12:00:00Z', '2021-01-31T12:00:01Z', '2022-12-31T12:00:00Z']) {
      def b = ZonedDateTime.parse(s);
      r.add([ChronoUnit.DAYS.between(a, b), ChronoUnit.WEEKS.between(a, b), ChronoUnit.MONTHS.between(a, b), ChronoUnit.YEARS.between(a, b)]);
    }
    r
  clock changes: |
    ZoneId zone = ZoneId.of('America/New_York');
    def spring = Instant.parse('2024-03-09T07:30:00Z').atZone(zone), autumn = ZonedDateTime.of(2024, 11, 3, 1, 30, 0, 0, zone);
    ['' + spring, '' + spring.plusDays(1), '' + spring.plusHours(24), '' + autumn, '' + autumn.plusHours(1), '' + autumn.plusHours(1).withMinute(5),
     ChronoUnit.HOURS.between(spring, spring.plusDays(2)), '' + autumn.withZoneSameInstant(ZoneId.of('Asia/Kolkata')), '' + LocalDateTime.ofInstant(spring.toInstant(), zone)]
  date patterns: |
    def t = ZonedDateTime.parse('2024-03-05T15:04:09.070-03:00');
    [t.format(DateTimeFormatter.ofPattern("yyyy-MM-dd'T'HH:mm:ss.SSSXXX")), DateTimeFormatter.ofPattern('EEE d MMMM yy h a Z', Locale.US).format(t),
     t.format(DateTimeFormatter.ISO_OFFSET_DATE_TIME), DateTimeFormatter.ofPattern('HH').withZone(ZoneId.of('UTC')).format(t.toInstant()),
     t.dayOfWeek.getDisplayName(TextStyle.FULL, Locale.ENGLISH), t.month.getDisplayName(TextStyle.SHORT, Locale.ROOT)]
  full names in the root locale: |
    def t = ZonedDateTime.parse('2024-03-05T15:04:09Z');
    [t.dayOfWeek.getDisplayName(TextStyle.FULL, Locale.ROOT), t.month.getDisplayName(TextStyle.FULL, Locale.ROOT)]
  rarer collection methods: |
    def m = ['a': 1, 'b': 2], seen = []; m.replace('a', 5); m.replace('z', 5); m.replaceAll((k, v) -> k + v); m.each((k, v) -> seen.add(v));
    def t = new TreeSet(); t.addAll(['b', 'a']); def tree = new TreeMap(); tree[2] = 'x'; tree[1] = 'y'; def l = new LinkedList(); l.add(1);
    [m, seen, m.hashCode(), t.first(), t.last(), tree.lastKey(), tree.firstEntry().key, l, Arrays.asList('a,b'.splitOnToken(',')), t.asList(), t.toArray().length,
     Collections.disjoint([1], [2]), Collections.singleton(1), Collections.min([2, 1], Comparator.reverseOrder()), m.values().contains('b2'), Objects.toString(null, 'none')]
  rarer stream methods: |
    def l = ['bb', 'a', 'cc'], seen = []; l.stream().filter(s -> s.length() > 1).findFirst().ifPresent(s -> seen.add(s));
    [seen, l.stream().allMatch(s -> s.length() > 0), l.stream().map(s -> s.length()).reduce((a, b) -> a * b).get(), Optional.ofNullable(null).orElseGet(() -> 'x'),
     Optional.of(2).filter(x -> x > 1).map(x -> x + 1).get(), l.stream().mapToInt(s -> s.length()).boxed().collect(Collectors.summingLong(x -> x)),
     l.stream().collect(Collectors.groupingBy(s -> '' + s.length(), Collectors.mapping(s -> s.toUpperCase(), Collectors.joining()))),
     l.stream().collect(Collectors.toMap(s -> '' + s.length(), Function.identity(), (a, b) -> a + b)), l.stream().mapToDouble(s -> s.length()).min().getAsDouble(),
     l.stream().sorted(Comparator.comparingInt(s -> s.length()).thenComparing((a, b) -> b.compareTo(a))).collect(Collectors.toList())]
  rarer date methods: |
    def d = LocalDate.parse('2024-02-28'), t = LocalDateTime.parse('2024-02-28T10:00:30.5'), zone = ZoneOffset.ofHours(-5);
    ['' + d.plusDays(2), d.toEpochDay(), ChronoUnit.DAYS.between(d, LocalDate.of(2025, 1, 1)), '' + d.atStartOfDay(ZoneId.of('Europe/Paris')), '' + t.toInstant(zone), '' + t.atZone(zone).offset,
     t.atZone(ZoneId.of('UTC+1')).zone.id, '' + t.atZone(zone).withZoneSameLocal(ZoneId.of('Z')), '' + Instant.ofEpochSecond(5, 1000).truncatedTo(ChronoUnit.MILLIS), d.dayOfWeek == DayOfWeek.WEDNESDAY,
     '' + Duration.of(7, ChronoUnit.HOURS).dividedBy(2).minusSeconds(1), Duration.ofMillis(-1).abs().toNanos(), t.format(DateTimeFormatter.ISO_LOCAL_DATE_TIME), d.compareTo(LocalDate.of(2021, 1, 1)) > 0]
  fails dividing by zero: def z = 0L; 1 / z
  fails adding to null: def m = [:]; m.n += 1; m
  fails narrowing without a cast: def l = 5L; int i = l; i
  fails assigning a double to an int: int i = 1.5; i
  fails on a condition that is a number: def x = 1; if (x) { return 1 } return 2
  fails comparing strings with less: def a = 'a'; a < 'b'
  fails outside a list: "[1, 2].get(2)"
  fails outside a string: "'abc'.substring(2, 9)"
  fails on the wrong class: def x = 5; String s = x; s
  fails on a method of another class: def x = 5; x.size()
  fails changing a list in its loop: def l = [1, 2, 3]; for (x in l) { l.add(x) } l
  fails on an int out of range: Integer.parseInt('2147483648')
  fails on a date that does not exist: ZonedDateTime.parse('2023-02-30T00:00:00Z').year
  fails assigning to a captured variable: int n = 0; [1].forEach(x -> n = x); n

# Each runs on every event, and gives a list.
events_scripts:
  whole fields are longs: "[doc['quantity'].value / 2, doc['quantity'].value * 1000000000, doc.quantity.value instanceof Long]"
  a whole double stays a double: "[doc['price'].value / 4, '' + doc['price'].value]"
  missing and null fields are empty: "[doc['status'].size(), doc['status'].empty, doc['user'].length, doc['user'].isEmpty(), doc.containsKey('nothing')]"
  nested and dotted names are one field: "[doc['http.code'].value, doc['http.bytes'].empty ? null : doc['http.bytes'].value + 2]"
  many values are sorted: |-
    def t = doc['tags']; [new ArrayList(t), t.size() > 0 ? t.value + t[1] : '', t.contains('red'), new ArrayList(doc['scores']), new ArrayList(doc['items.n'])]
  keyword suffix: "[doc['message.keyword'].value.length(), new ArrayList(doc['items.sku.keyword'])]"
  booleans: "[doc['paid'].size() > 0 && doc['paid'].value]"
  the time field is a date: def t = doc['@timestamp'].value; [t.millis, t.toInstant().toEpochMilli(), t.getHour(), t.dayOfWeekEnum.value, t.withZoneSameInstant(ZoneId.of('America/New_York')).hour, t]
  each way to the milliseconds: "[doc['@timestamp'].value.millis, doc['@timestamp'].value.toInstant().toEpochMilli()]"
  sizes are ints of no declared type: "def l = [1, 2]; [l.size() - 1, l.size() > doc['shipped'].size(), l.size() == 2, true ? l.size() + 1 : 0.5, l.size() + 2147483647]"
  other ISO times are dates: "[doc['shipped'].empty ? null : doc['shipped'].value.millis - doc['@timestamp'].value.millis]"
  the source keeps its shape: def s = params._source; [s.quantity * 1000000000, s.price / 4, s.tags, s.http?.bytes, s.items?.get(0)?.sku, s['@timestamp'], s.containsKey('status')]
  fails reading a missing value: "[doc['product'].value]"

metrics:
  a transaction from its events:
    init_script: state.docs = []
    map_script: |
      Map span = ['time': doc['@timestamp'].value];
      for (String field : ['product', 'user', 'status']) {
        if (doc.containsKey(field) && doc[field].size() > 0) { span[field] = doc[field].value; }
      }
      state.docs.add(span)
    combine_script: return state.docs
    reduce_script: |
      def all = [];
      for (s in states) { all.addAll(s) }
      all.sort((HashMap a, HashMap b) -> a['time'].millis.compareTo(b['time'].millis));
      def result = new HashMap();
      for (span in all) { for (field in ['product', 'user', 'status']) { if (span.containsKey(field)) result.putIfAbsent(field, span[field]); } }
      result.start = all[0].time; result.end = all[all.length - 1].time;
      result.duration = result.end.millis - result.start.millis;
      return result
  the latest document:
    init_script: state.latest = 0L; state.last = ''
    map_script: |
      def at = doc['@timestamp'].getValue().toInstant().toEpochMilli();
      if (at > state.latest) { state.latest = at; state.last = new HashMap(params['_source']); }
    combine_script: return state
    reduce_script: def last = ''; def latest = 0L; for (s in states) { if (s.latest > latest) { latest = s.latest; last = s.last; } } return last
  responses by class:
    init_script: "state.responses = ['error': 0L, 'success': 0L, 'other': 0L]"
    map_script: |
      def code = doc['http.code'].value.toString();
      if (code.startsWith('5') || code.startsWith('4')) { state.responses.error += 1 }
      else if (code.startsWith('2')) { state.responses.success += 1 } else { state.responses.other += 1 }
    combine_script: state.responses
    reduce_script: def total = [:]; for (r in states) { r.forEach((k, v) -> total.merge(k, v, Long::sum)) } total
  a sum takes the type that it started with:
    init_script: state.whole = 0; state.real = 0.0; state.n = 0
    map_script: if (doc['price'].value < 100) { state.whole += doc['price'].value; state.real += doc['quantity'].value; state.n++ }
    combine_script: state
    reduce_script: def s = states[0]; [s.whole, s.whole / s.n, s.real / s.n]
  state keeps its types:
    init_script: "state.v = [1, 1L, 1.0, 1.5f, -0.0]; state.byCode = new TreeMap(); state.byPrice = [:]; state.seen = new LinkedHashSet(); state.sums = new double[1]"
    map_script: |
      state.v.replaceAll(x -> x * 1000); state.byCode.merge(-doc['http.code'].value, 1, (a, b) -> a + b); state.byPrice[doc['quantity'].value % 2 * 1.0] = 1;
      state.seen.add(doc['quantity'].value); state.sums[0] = doc['quantity'].value;
    combine_script: "[state.v.toString(), state.byCode.toString(), state.byPrice.toString(), state.seen.toString(), state.sums[0] / 4]"
    reduce_script: states
  state keeps shared references:
    init_script: state.runs = []
    map_script: |
      if (state.current == null || doc['quantity'].value < 0) { state.current = ['n': 0]; state.runs.add(state.current) }
      state.current.n++
    combine_script: state.runs
    reduce_script: states[0]
  the last two values:
    init_script: state.last = []; state.text = new StringBuilder()
    map_script: |
      state.last.add(doc['quantity'].value); state.text.append(doc['quantity'].value);
      if (state.last.size() > 2) state.last = state.last.subList(1, 3);
    combine_script: "[new ArrayList(state.last), state.text.toString()]"
    reduce_script: states[0]
  params:
    params: {field: quantity, limit: 5, scale: 2.0, skip: [7], names: {big: large}}
    init_script: state.found = []
    map_script: def v = doc[params.field].value; if (v > params.limit && !params.skip.contains((int) v)) state.found.add([params.names.big, v / params.scale, params.limit / 2])
    combine_script: state.found
    reduce_script: "[states[0], params.limit]"
  gaps between events:
    init_script: state.times = new ArrayList()
    map_script: state.times.add(doc['@timestamp'].value.toInstant())
    combine_script: def t = state.times; Collections.sort(t); def gaps = []; for (int i = 1; i < t.size(); i++) gaps.add(Duration.between(t[i - 1], t[i]).getSeconds()); gaps
    reduce_script: "['gaps': states[0], 'longest': Collections.max(states[0]), 'mean': states[0].stream().mapToLong(Long::longValue).average().getAsDouble()]"
  milliseconds from messages:
    map_script: |
      def m = /took (\d+)ms/.matcher(doc['message.keyword'].value);
      if (m.find()) state.total = (state.total ?: 0) + Integer.parseInt(m.group(1));
    combine_script: state.total
    reduce_script: states.stream().filter(Objects::nonNull).mapToInt(Integer::intValue).sum()

# Over a, the sum of quantity, and n, the count of events.
bucket_scripts:
  params are doubles: params.n / 8
  rounding: Math.round(params.a / 3 * 100) / 100.0
  a whole result becomes a double: (int) params.a / 3
  branches: if (params.n == 0) { return 0 } return params['a'] / params.n
bucket_selectors:
  kept: params.a > 10 && params.n == 4
  dropped: params.a / params.n > 4
