import { code, html, moment, note, show, table } from "./elements.js";

const form = document.getElementById("lookup");
const step = document.getElementById("step");
let offered = null;

/** `keys` has the paths of each step's key. A look-up is kept in the address, so that it can be passed on. */
export function offerLookup(keys) {
  if (offered === JSON.stringify(keys)) return;
  offered = JSON.stringify(keys);
  form.hidden = !Object.keys(keys).length;
  if (form.hidden) return show("windows", note("No step of this pipeline has windows."));
  show("step", ...Object.keys(keys).map((name) => html("option", {}, name)));
  const askFor = (typed) =>
    show("key", ...keys[step.value].map((path, at) => html("label", {}, path, html("input", { value: typed[at] ?? "" }))));
  step.onchange = () => askFor([]);
  form.onsubmit = (event) => {
    event.preventDefault();
    lookUp();
  };
  const asked = new URLSearchParams(location.search);
  const isAsked = Object.hasOwn(keys, asked.get("step"));
  if (isAsked) step.value = asked.get("step");
  askFor(asked.getAll("key"));
  if (isAsked) lookUp();
}

async function lookUp() {
  const query = new URLSearchParams({ step: step.value });
  for (const { value } of form.querySelectorAll("input")) query.append("key", value);
  history.replaceState(null, "", `?${query}`);
  const reply = await fetch(`page/windows?${query}`).catch(() => null);
  if (!reply?.ok) return show("windows", note(reply ? await reply.text() : "The worker does not answer."));
  const { windows, elsewhere } = await reply.json();
  const rows = windows.map(({ start, end, events, result }) =>
    [`${moment(start)} to ${moment(end, start)}`, events.toLocaleString("en"), code(result)]);
  const missing = elsewhere.length
    ? `None here. This key belongs to partition ${elsewhere.join(" or ")}, which this worker does not hold.`
    : "This key has no open window.";
  show("windows", rows.length ? table(["window", "events", "result so far"], rows) : note(missing));
}
