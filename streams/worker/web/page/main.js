import { drawLag } from "./chart.js";
import { amount, code, html, moment, note, show, table } from "./elements.js";
import { drawGraph } from "./graph.js";
import { offerLookup } from "./lookup.js";

const REFRESH = 2000, RATE_SPAN = 10_000;
let recent = [];

const count = (overview, name, what) => overview.counts[name]?.[what] ?? 0;
const faint = (content) => html("div", { class: "faint" }, content);

function rate(name, what) {
  const [first, last] = [recent[0], recent.at(-1)];
  const more = count(last, name, what) - count(first, name, what);
  return more > 0 ? (more * 1000) / (last.time - first.time) : 0;
}

function drawState(word, tone, banners) {
  show("state", word);
  document.getElementById("state").className = `pill ${tone}`;
  show("banners", ...banners.map(([tone, text]) => html("p", { class: tone }, text)));
}

function drawProblems({ problem, nodes }) {
  const failing = nodes.filter((node) => node.failing !== null);
  const banners = failing.map((node) => ["bad", `${node.name}: nearly every event is a dead letter: ${node.failing}`]);
  if (problem) drawState("not ready", "warn", [...banners, ["warn", problem]]);
  else drawState(failing.length ? "failing" : "running", failing.length ? "bad" : "good", banners);
}

function drawTotals(overview) {
  const sum = (role, each) =>
    overview.nodes.filter((node) => !role || node.role === role).reduce((all, node) => all + each(node), 0);
  const [late, letters] = ["late", "dead_letters"].map((what) => sum(null, (node) => count(overview, node.name, what)));
  const tile = (name, value, tone = "") => html("div", {}, html("dt", {}, name), html("dd", { class: tone }, value));
  show("totals",
    tile("Events in", `${amount(sum("source", (node) => rate(node.name, "events_in")))}/s`),
    tile("Written", `${amount(sum("sink", (node) => rate(node.name, "events_out")))}/s`),
    tile("Lag", amount(sum("source", (node) => node.lag))),
    tile("Late events", amount(late), late ? "warn" : ""),
    tile("Dead letters", amount(letters), letters ? "warn" : ""),
    tile("State", `${amount(overview.state_bytes / 1e6)} MB`));
}

function drawAlerts({ alerts, more_alerts }) {
  if (alerts === null) return; // the worker was busy, so the last list stands
  const key = (group) => Object.entries(group).map(([path, value]) => `${path.slice(1)}=${value}`).join(" ");
  const rows = alerts.map(({ step, name, condition, group, end }) => [
    html("span", { class: "pill bad" }, `${step}: ${name}`),
    html("div", {}, code(key(group)), faint(condition)),
    html("time", {}, moment(end)),
  ]);
  show("alert-count", more_alerts ? `the first ${alerts.length}` : `${alerts.length || ""}`);
  show("alerts", rows.length ? table(["alert", "key", "window's end"], rows) : note("No alert is firing."));
}

function drawLetters(letters) {
  const rows = letters.map(({ step, reason, origin, event }) => [
    html("div", {}, step, faint("offset" in origin ? `${origin.partition} @ ${origin.offset}` : "")),
    html("div", {}, reason, faint(code(event))),
  ]);
  show("letters", rows.length ? table(["from", "reason and event"], rows) : note("None since this worker started."));
}

function draw(overview) {
  recent = [...recent.filter((one) => overview.time - one.time < RATE_SPAN || one === recent.at(-1)), overview];
  document.title = `${overview.pipeline} · Streams`;
  show("name", overview.pipeline);
  show("share", overview.workers_share ? "this worker's share; streams status shows all of it" : "");
  drawProblems(overview);
  drawTotals(overview);
  drawGraph(overview.nodes, rate);
  show("holdups", ...overview.nodes.filter((node) => node.waiting).map(({ name, waiting }) =>
    html("li", {}, html("b", {}, name), ` next emits at ${moment(waiting.due)}. ${waiting.why}`)));
  drawLag(overview.lag_history);
  drawAlerts(overview);
  drawLetters(overview.dead_letters);
  offerLookup(overview.keys);
}

async function refresh() {
  if (!document.hidden || !recent.length) {
    const asking = fetch("page/overview", { signal: AbortSignal.timeout(10_000) });
    const overview = await asking.then((reply) => reply.json()).catch(() => null);
    if (overview) draw(overview);
    else drawState("no answer", "bad", [["bad", "The worker does not answer. This is the last that it said."]]);
  }
  setTimeout(refresh, recent.length === 1 ? REFRESH / 2 : REFRESH);
}

refresh();
