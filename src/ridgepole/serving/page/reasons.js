// What each column adds, as steps from the typical row's prediction to this one's.

import { amounts, cell, html } from "./dom.js";

const MOST_REASONS = 8;
let showsAll = false;

export function drawReasons(holder, row, labelOf) {
  const amount = amounts(Math.max(Math.abs(row.baseline), Math.abs(row.prediction)));
  const shares = Object.entries(row.contributions).filter(([, share]) => share).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  if (!shares.length) {
    const text = "This case is priced as the typical one: each number at its median, and each category at its commonest level. Change a field to see what it adds.";
    return holder.replaceChildren(html("p", { class: "quiet" }, text));
  }
  const long = shares.length > MOST_REASONS + 1;
  const steps = shares.map(([name, share]) => ({ label: labelOf(name), value: cell(row.values[name]), share }));
  if (long && !showsAll) {
    const rest = steps.splice(MOST_REASONS);
    steps.push({ label: `${rest.length} other columns`, share: rest.reduce((sum, step) => sum + step.share, 0) });
  }
  let total = 0;
  for (const step of steps) [step.from, step.to] = [total, (total += step.share)];
  const ends = [0, ...steps.map((step) => step.to)];
  const [low, width] = [Math.min(...ends), Math.max(...ends) - Math.min(...ends)];

  function line({ label, value, share, from, to }) {
    const bar = html("div", { class: `bar ${share < 0 ? "fall" : "rise"}` });
    bar.style.marginLeft = `${(100 * (Math.min(from, to) - low)) / width}%`;
    bar.style.width = `${(100 * Math.abs(share)) / width}%`;
    const name = html("td", { title: `${label} ${value ?? ""}` }, html("bdi", {}, label), value && html("small", {}, html("bdi", {}, value)));
    return html("tr", {}, name, html("td", {}, bar), html("td", {}, amount(share, true)));
  }

  const end = (label, value, attributes) => html("tr", attributes, html("td", {}, label), html("td"), html("td", {}, amount(value)));
  const lines = [end("A typical case", row.baseline, {}), ...steps.map(line), end("This case", row.prediction, { class: "chosen" })];
  holder.replaceChildren(html("table", { class: "reasons" }, html("tbody", {}, lines)));
  if (!long) return;
  const toggle = html("button", { type: "button" }, showsAll ? "Show fewer" : `Show all ${shares.length}`);
  toggle.onclick = () => {
    showsAll = !showsAll;
    drawReasons(holder, row, labelOf);
    holder.querySelector("button").focus();
  };
  holder.append(toggle);
}
