// The comparable sales, and whether they support the prediction.

import { amounts, cell, html, percent, shortened } from "./dom.js";

const MOST_ADJUSTMENTS = 3; // that are named under a sale

export function drawComparables(holder, row, model) {
  const sales = row.comparables;
  const amount = amounts(Math.max(Math.abs(row.prediction), ...sales.map((sale) => Math.abs(sale.price))));
  const [, finding, reason] = row.verdict.match(/^([^:]*:?)(.*)/s);
  const verdict = html("p", { class: "verdict" }, html("b", { class: { true: "good", false: "bad" }[row.supported] }, finding), reason);
  const doubts = [row.widened, ...row.cautions].filter(Boolean).map((text) => html("p", { class: "caution" }, text));

  const named = (sale) => model.comparables.labels.map((name) => sale.others[name] ?? sale.values[name]).filter((part) => part != null).join(" ");
  const largest = (sale) => Object.entries(sale.adjustments).filter(([, size]) => amount(Math.abs(size)) !== amount(0))
    .sort((a, b) => Math.abs(b[1]) - Math.abs(a[1])).slice(0, MOST_ADJUSTMENTS);
  const columns = [
    ["Sale", (sale) => [html("bdi", {}, shortened(named(sale), 60) || `Row ${cell(sale.row)}`), html("small", {}, sale.date)]],
    sales[0]?.distance_unit === "km" && ["Distance", (sale) => (sale.distance == null ? "unknown" : `${sale.distance.toFixed(2)} km`)],
    ["Price", (sale) => amount(sale.price)],
    ["Adjusted", (sale) => amount(sale.adjusted_price)],
    ["Weight", (sale) => percent(Math.round(100 * sale.weight) / 100)],
  ].filter(Boolean);
  const why = (sale) => largest(sale).map(([name, size]) => `${shortened(name, 24)} ${amount(size, true)}`).join(", ");
  const lines = sales.flatMap((sale) => [
    html("tr", { class: "sale" }, columns.map(([, of]) => html("td", {}, of(sale)))),
    html("tr", {}, html("td", { colspan: columns.length }, html("small", {}, why(sale) ? `Largest adjustments: ${why(sale)}` : "No adjustments"))),
  ]);
  const total = [html("td", { colspan: columns.length - 2 }, "Indicated value"), html("td", {}, amount(row.indicated_value)), html("td")];
  const table = html("table", {},
    html("thead", {}, html("tr", {}, columns.map(([name]) => html("th", { scope: "col" }, name)))),
    html("tbody", {}, lines, html("tr", { class: "chosen" }, total)));
  const scroller = html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": "The sales" }, table);
  holder.replaceChildren(verdict, ...doubts, ...(sales.length ? [scroller] : []), html("p", { class: "quiet" }, row.rules));
}
