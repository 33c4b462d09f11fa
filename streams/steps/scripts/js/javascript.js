// How a transform's JavaScript sees its inputs. Painless has a `language` of its own.

function docField(event, millis, name) {
  const field = fieldNamed(name);
  const values = field.isTime ? [new Date(millis)] : [].concat(findField(event, field) ?? []);
  return {
    value: values[0] ?? null,
    values,
    length: values.length,
    empty: values.length === 0,
    size: () => values.length,
  };
}

const language = {
  runtime: undefined,
  begin() {},
  forget() {},
  parse: parseJson,
  fromJson: (value) => value,
  set(object, key, value) {
    object[key] = value;
  },
  real: (value) => value,
  asReal(value) {
    if (typeof value !== "number") throw new TypeError(`the script must give a number, not a ${typeof value}`);
    return value;
  },
  doc: (event, millis) =>
    new Proxy(
      {},
      {
        get: (_, name) =>
          name === "containsKey" ? (key) => !docField(event, millis, key).empty : docField(event, millis, name),
      },
    ),
};
