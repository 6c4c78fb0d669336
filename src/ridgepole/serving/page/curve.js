// The prediction along one column, with every other column held as it is.

import { amounts, cell, html, roundStep, shortened, svg, tidy } from "./dom.js";

const POINTS = 40;
const MOST_LEVELS = 10;
const DAY = 86_400_000;
const HEIGHT = 220;
const LETTER = 7; // pixels across, roughly
const LEVEL_HEIGHT = 24;

const timeOf = (text) => Date.parse(text.includes("T") ? `${text}Z` : text);
const dateOf = (time, length = 10) => new Date(time).toISOString().slice(0, length);
const scale = ([low, high], from, to) => (value) => from + (to - from) * (high > low ? (value - low) / (high - low) : 0.5);
const extent = (values) => [Math.min(...values), Math.max(...values)];
const heights = (points) => points.flatMap((point) => [point.prediction, point.lower, point.upper]).filter((y) => y != null);

/** The values to ask about: the commonest levels, or round steps over the usual stretch and on to the present value. */
export function valuesAlong({ kind, levels, span, whole }, present) {
  if (levels) return [...new Set([...levels.slice(0, MOST_LEVELS), present])];
  const place = kind === "date" ? timeOf : Number;
  const [low, high] = extent([...span, ...(present === null ? [] : [present])].map(place));
  const unit = kind === "date" ? (whole ? DAY : 1000) : 1;
  const step = unit * Math.max(roundStep((high - low) / unit / POINTS || 1), whole || kind === "date" ? 1 : 0);
  const steps = Array.from({ length: 2 * POINTS }, (_, j) => (Math.ceil(low / step) + j) * step).filter((x) => x < high);
  const values = [low, ...steps, high].map((x) => (kind === "date" ? dateOf(x, whole ? 10 : 19) : tidy(x)));
  return [...new Set([...values, present ?? values[0]])].sort((a, b) => place(a) - place(b));
}

function ticks([low, high], count, least = 0) {
  const step = Math.max(roundStep((high - low) / count || 1), least);
  return Array.from({ length: 2 * count }, (_, j) => tidy((Math.ceil(low / step) + j) * step)).filter((tick) => tick <= high);
}

/** First days of months, or of years; over a short stretch, days. */
function dateTicks([low, high], count) {
  const months = (high - low) / DAY / 30.44 / count;
  if (months < 0.7) return ticks([low / DAY, high / DAY], count, 1).map((day) => [day * DAY, dateOf(day * DAY)]);
  const step = [1, 2, 3, 6].find((size) => size >= months) ?? 12 * Math.max(roundStep(months / 12), 1);
  const first = Math.floor((12 * new Date(low).getUTCFullYear()) / step) * step;
  const times = Array.from({ length: 2 * count + 13 }, (_, j) => new Date(0).setUTCFullYear(0, first + j * step));
  const style = { year: "numeric", month: step < 12 ? "short" : undefined, timeZone: "UTC" };
  return times.filter((time) => low <= time && time <= high).map((time) => [time, new Date(time).toLocaleDateString("en", style)]);
}

/** Each point has a `value`, its `prediction`, `lower` and `upper`, and perhaps the `pinned` case's prediction there. */
export function drawCurve(holder, field, points, present, onPick) {
  points = points.filter((point) => point.prediction != null);
  if (!points.length) return holder.replaceChildren();
  const { levels } = field.column;
  const amount = amounts(Math.max(...points.map((point) => Math.abs(point.prediction))));
  const chart = (levels ? byLevel : byValue)(field.column, points, Math.max(holder.clientWidth, 240), amount);
  const readout = svg("g");

  function point(chosen) {
    const here = points.find((own) => own.value === present);
    const dot = (own, kind) => own && svg("circle", { class: kind, cx: chart.at(own)[0], cy: chart.at(own)[1], r: kind === "here" ? 6 : 4 });
    readout.replaceChildren(...[dot(chosen, "dot"), dot(here, "here"), (chosen ?? here) && chart.label(chosen ?? here)].filter(Boolean));
  }

  const said = [points[0], points.at(-1)].map((own) => `${amount(own.prediction)} at ${cell(own.value)}`).join(" to ");
  const attributes = { class: "chart", viewBox: `0 0 ${chart.width} ${chart.height}`, role: "img", "aria-label": `Along ${field.label}: from ${said}` };
  const picture = svg("svg", attributes, chart.parts, readout);
  const nearest = (event) => {
    const [box, axis] = [picture.getBoundingClientRect(), levels ? 1 : 0];
    const place = ([event.clientX - box.left, event.clientY - box.top][axis] * chart.width) / box.width;
    return points.reduce((best, own) => (Math.abs(chart.at(own)[axis] - place) < Math.abs(chart.at(best)[axis] - place) ? own : best));
  };
  picture.onpointermove = (event) => point(nearest(event));
  picture.onpointerleave = () => point(null);
  picture.onclick = (event) => onPick(nearest(event).value);
  point(null);
  const notes = [
    levels?.length > MOST_LEVELS && `The ${MOST_LEVELS} commonest of ${levels.length.toLocaleString("en")}.`,
    `Every other column stays as it is${points[0].lower == null ? "" : ", and the band is the range"}.`,
    points[0].pinned != null && `The ${levels ? "rings are" : "dashed line is"} the pinned case.`,
  ];
  holder.replaceChildren(picture, html("p", { class: "quiet" }, notes.filter(Boolean).join(" ")));
}

const allHeights = (points) => extent([...heights(points), ...points.map((point) => point.pinned ?? point.prediction)]);

function byValue({ kind, whole }, points, width, amount) {
  const place = (point) => (kind === "date" ? timeOf(point.value) : point.value);
  const [across, up] = [extent(points.map(place)), allHeights(points)];
  const marks = ticks(up, 4);
  const left = LETTER * Math.max(0, ...marks.map((tick) => cell(tick).length)) + 10;
  const [x, y] = [scale(across, left, width - 16), scale(up, HEIGHT - 26, 14)];
  const path = (some, key) => some.map((point) => `${x(place(point))},${y(point[key])}`).join(" ");
  const count = Math.floor((width - left) / 100) + 1;
  const steps = kind === "date" ? dateTicks(across, count) : ticks(across, count, whole ? 1 : 0).map((tick) => [tick, cell(tick)]);
  const ranged = points.filter((point) => point.lower != null && point.upper != null);
  const parts = [
    ...marks.map((tick) => svg("line", { class: "grid", x1: left, x2: width - 16, y1: y(tick), y2: y(tick) })),
    ...marks.map((tick) => svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, cell(tick))),
    ...steps.map(([tick, text]) => svg("text", { x: x(tick), y: HEIGHT - 6, "text-anchor": "middle" }, text)),
    svg("polygon", { class: "band", points: `${path(ranged, "upper")} ${path(ranged.toReversed(), "lower")}` }),
    svg("polyline", { class: "pinned", points: path(points.filter((point) => point.pinned != null), "pinned") }),
    svg("polyline", { class: "path", points: path(points, "prediction") }),
  ];
  const at = (point) => [x(place(point)), y(point.prediction)];

  function label(point) {
    const [[across, down], text] = [at(point), `${amount(point.prediction)} at ${cell(point.value)}`];
    const half = (LETTER * text.length) / 2;
    return svg("text", { class: "readout", x: Math.min(Math.max(across, left + half), width - half), y: down - 12, "text-anchor": "middle" }, text);
  }

  return { width, height: HEIGHT, parts, at, label };
}

function byLevel(column, points, width, amount) {
  points.sort((a, b) => b.prediction - a.prediction);
  const wide = (text) => text.length + (text.match(/[\u2e80-\uffef]/g)?.length ?? 0); // a Chinese sign takes two letters' room
  const room = width / 3 / LETTER;
  const names = points.map(({ value }) => cell(value)).map((name) => shortened(name, Math.floor((room * name.length) / wide(name))));
  const left = LETTER * Math.max(...names.map(wide)) + 16;
  const right = width - LETTER * Math.max(...points.map((point) => amount(point.prediction).length)) - 16;
  const x = scale(allHeights(points), left, right);
  const at = (point) => [x(point.prediction), LEVEL_HEIGHT * (points.indexOf(point) + 0.75)];
  const figure = (point, kind) => svg("text", { class: kind, x: width, y: at(point)[1] + 4, "text-anchor": "end" }, amount(point.prediction));
  const parts = points.flatMap((point, j) => {
    const [across, down] = at(point);
    return [
      svg("text", { x: 0, y: down + 4 }, names[j]),
      point.upper != null && svg("rect", { class: "band", x: x(point.lower), width: x(point.upper) - x(point.lower), y: down - 6, height: 12, rx: 2 }),
      point.pinned != null && svg("circle", { class: "ring", cx: x(point.pinned), cy: down, r: 4 }),
      svg("circle", { class: "dot", cx: across, cy: down, r: 4 }),
      figure(point, null),
    ];
  });
  return { width, height: LEVEL_HEIGHT * (points.length + 0.5), parts, at, label: (point) => figure(point, "readout") };
}
