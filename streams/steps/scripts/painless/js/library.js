// Declares Java's classes. The translator reads the same declarations, so it refuses at load whatever is not here.
//
// A method `name` of two arguments is the JavaScript method `name$2`, since Painless overloads by count alone.

// What translated scripts call, as `$`.
const runtime = { statics: {} };
const signatures = { methods: {}, statics: {} };
const typeTests = {};

class JavaError extends Error {
  constructor(name, message, thrownByScript = false) {
    super(message);
    Object.assign(this, { name, thrownByScript });
  }
}

function fail(name, message) {
  throw new JavaError(name, message);
}

// For what Java would do and we cannot. No `catch` takes it, so it always ends as a dead letter.
const unsupported = (message) => fail("Unsupported", message);

function types(tests) {
  for (const [names, test] of Object.entries(tests)) for (const name of names.split(" ")) typeTests[name] = test;
}

const typeName = (value) =>
  value == null
    ? "null"
    : Object.keys(typeTests).find((name) => typeTests[name] !== typeTests.def && typeTests[name](value));

function install(prototypes, members) {
  for (const prototype of prototypes) {
    for (const [key, value] of Object.entries(members)) {
      Object.defineProperty(prototype, key, { value, configurable: true, writable: true });
    }
  }
}

// An implementation takes and gives a `double` as a plain number, and may give a `long` as one.
const ARGUMENT = {
  int: (value) => (typeof value === "number" && value % 1 === 0 ? value : convert(value, "int")),
  long: (value) => convert(value, "long"),
  double: (value) => asDouble(value),
  String: (value) => (typeof value === "string" ? value : convert(notNull(value), "String")),
};
const RESULT = { long: BigInt, double: (value) => double(value) };

function declare(table, owner, members, take) {
  for (const [signature, body] of Object.entries(members)) {
    const [, returns, name, list] = /^(\S+) (\w+)(?:\((.*)\))?$/.exec(signature);
    const parameters = list ? list.split(",") : [];
    const key = list === undefined ? name : `${name}$${parameters.length}`;
    (table[owner] ??= {})[key] = returns;
    const result = RESULT[returns];
    if (list === undefined) take(key, result ? result(body) : body);
    else
      take(
        key,
        body,
        parameters.map((type) => ARGUMENT[type]),
        result,
      );
  }
}

// Each method takes its receiver first.
function methods(owner, classes, members) {
  declare(signatures.methods, owner, members, (key, body, [first, second], result) => {
    function converting(a, b, c) {
      const value = body(this, first ? first(a) : a, second ? second(b) : b, c);
      return result ? result(value) : value;
    }
    function direct(a, b, c) {
      return body(this, a, b, c);
    }
    install(
      classes.map((each) => each.prototype),
      { [key]: first || second || result ? converting : direct },
    );
    if (key in Object.prototype) return;
    install([Object.prototype], {
      [key]() {
        unsupported(`${typeName(this)} has no supported method ${key.replace("$", "/")}`);
      },
    });
  });
}

function statics(owner, members) {
  declare(signatures.statics, owner, members, (key, body, checks, result) => {
    function method(...values) {
      for (let at = 0; at < checks.length; at++) if (checks[at]) values[at] = checks[at](values[at]);
      return result ? result(body(...values)) : body(...values);
    }
    (runtime.statics[owner] ??= {})[key] = checks && (result || checks.some(Boolean)) ? method : body;
  });
}
