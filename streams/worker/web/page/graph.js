import { amount, moment, show, svg } from "./elements.js";

const WIDTH = 240, HEIGHT = 76, ACROSS = 120, DOWN = 14, LONGEST_NAME = 15;

/** An input is a node, or one of its other outputs, such as `cpu.alerts`. */
function senderOf(input, nodes) {
  const senders = nodes.filter((node) => node.role !== "sink");
  return senders.find((node) => node.name === input) ?? senders.find((node) => node.name === input.split(".")[0]);
}

/** Nodes come in an order in which each follows its inputs. Sinks share the last column. */
function layOut(nodes) {
  const columns = [], depths = new Map(), places = new Map();
  for (const node of nodes.filter((node) => node.role !== "sink")) {
    depths.set(node, Math.max(-1, ...node.inputs.map((input) => depths.get(senderOf(input, nodes)))) + 1);
    (columns[depths.get(node)] ??= []).push(node);
  }
  if (nodes.some((node) => node.role === "sink")) columns.push(nodes.filter((node) => node.role === "sink"));
  const rows = Math.max(...columns.map((column) => column.length));
  const level = (node) => Math.min(1e9, ...node.inputs.map((input) => places.get(senderOf(input, nodes)).y));
  columns.forEach((column, at) =>
    column.sort((a, b) => level(a) - level(b)).forEach((node, row) =>
      places.set(node, { x: 1 + at * (WIDTH + ACROSS), y: 1 + (row + (rows - column.length) / 2) * (HEIGHT + DOWN) })));
  return { places, width: columns.length * (WIDTH + ACROSS) - ACROSS + 2, height: rows * (HEIGHT + DOWN) - DOWN + 2 };
}

function edge(from, to, label, flowing) {
  const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x, to.y + HEIGHT / 2];
  const turn = x1 + ACROSS / 2;
  const d = `M${x1} ${y1}C${turn} ${y1} ${turn} ${y2} ${x1 + ACROSS} ${y2}H${x2}`;
  return [
    svg("path", { d, class: flowing ? "edge flowing" : "edge" }),
    svg("text", { x: x2 - 6, y: y2 > y1 ? y2 + 16 : y2 - 7, "text-anchor": "end" }, label),
  ];
}

function box(node, { x, y }, rate) {
  const text = (name, x, y, content) =>
    svg("text", { class: name, x, y, "text-anchor": x > WIDTH / 2 ? "end" : "start" }, content);
  const [entering, leaving] = ["events_in", "events_out"].map((what) => `${amount(rate(node.name, what))}/s`);
  const queue = node.queued === null ? "" : `queue ${amount(node.queued)}`;
  const trouble = node.failing !== null ? "failing" : node.outage ? "waiting" : "";
  return svg("g", { class: `node ${node.role} ${trouble && "stuck"}`, transform: `translate(${x} ${y})` },
    svg("title", {}, node.name),
    svg("rect", { width: WIDTH, height: HEIGHT, rx: 9 }),
    text("name", 14, 24, node.name.length > LONGEST_NAME ? `${node.name.slice(0, LONGEST_NAME - 1)}…` : node.name),
    text("type", WIDTH - 14, 24, trouble || node.type),
    text("rate", 14, 45, node.role === "source" ? entering : `${entering} → ${leaving}`),
    text("backlog", WIDTH - 14, 45, node.role === "source" ? `lag ${amount(node.lag)}` : queue),
    text("clock", 14, 63, node.clock === null ? "" : `clock ${moment(node.clock)}`));
}

export function drawGraph(nodes, rate) {
  const { places, width, height } = layOut(nodes);
  const edges = nodes.flatMap((node) => node.inputs.flatMap((input) => {
    const sender = senderOf(input, nodes), output = input.slice(sender.name.length + 1);
    return edge(places.get(sender), places.get(node), output, rate(node.name, "events_in") > 0);
  }));
  show("graph", ...edges, ...nodes.map((node) => box(node, places.get(node), rate)));
  document.getElementById("graph").setAttribute("width", width);
  document.getElementById("graph").setAttribute("height", height);
}
