// Everything is built from nodes, never from markup, so an event's text stays text.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const note = (text) => html("p", { class: "faint" }, text);
export const code = (text) => html("code", {}, text);

/** Leaves an unchanged part alone, so that text in it can be selected and copied. */
export function show(id, ...children) {
  const parent = document.getElementById(id);
  const fresh = filled(parent.cloneNode(false), {}, children);
  if (!fresh.isEqualNode(parent)) parent.replaceChildren(...fresh.childNodes);
}

export function table(headings, rows) {
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, row("th", headings), ...rows.map((cells) => row("td", cells)));
}

export const amount = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;

/** In UTC, without the date if that is the date of `beside`. */
export function moment(time, beside = Date.now()) {
  const [[date, clock], [today]] = [time, beside].map((one) => (new Date(one).toJSON() ?? "?T?").split(/T|\./));
  return date === today ? `${clock}Z` : `${date} ${clock}Z`;
}
