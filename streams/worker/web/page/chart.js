import { amount, moment, show, svg } from "./elements.js";

const LEFT = 42, RIGHT = 556, TOP = 8, BOTTOM = 148;

export function drawLag(history) {
  if (history.length < 2) return show("lag", svg("text", { x: 0, y: 20 }, "No measurements yet."));
  const [first, last] = [history[0][0], history.at(-1)[0]];
  const highest = Math.max(10, ...history.map(([, lag]) => lag));
  const unit = 10 ** Math.floor(Math.log10(highest));
  const top = Math.ceil(highest / unit) * unit;
  const x = (time) => LEFT + ((time - first) / (last - first)) * (RIGHT - LEFT);
  const y = (lag) => BOTTOM - (lag / top) * (BOTTOM - TOP);
  const points = history.map(([time, lag]) => `${x(time)},${y(lag)}`).join(" ");
  show("lag",
    ...[0, top / 2, top].flatMap((lag) => [
      svg("line", { class: "rule", x1: LEFT, x2: RIGHT, y1: y(lag), y2: y(lag) }),
      svg("text", { x: LEFT - 8, y: y(lag) + 4, "text-anchor": "end" }, amount(lag)),
    ]),
    svg("polygon", { class: "area", points: `${LEFT},${BOTTOM} ${points} ${RIGHT},${BOTTOM}` }),
    svg("polyline", { class: "curve", points }),
    svg("text", { x: LEFT, y: BOTTOM + 18 }, moment(first)),
    svg("text", { x: RIGHT, y: BOTTOM + 18, "text-anchor": "end" }, moment(last)));
}
