// The page's state: the model, the fields and the pinned case; and what is asked again when any of them changes.

import { call, post, refresher, server } from "./api.js";
import { drawComparables } from "./comparables.js";
import { drawCurve, valuesAlong } from "./curve.js";
import { $, amounts, cell, html, percent, shortened, show } from "./dom.js";
import { Field } from "./fields.js";
import { takeFiles } from "./files.js";
import { drawReasons } from "./reasons.js";

const BRIEF_FIELDS = 8; // that a phone shows at first, as in page.css
const MANY_FIELDS = 24; // more get a box to find one
const MOST_CHANGES = 6;
const YEAR = 365.25 * 86_400_000;

let model = null;
let fields = [];
let pinned = null; // a case: each field's value, by its column's name
let redrawCurve = () => {};

const presentCase = () => new Map(fields.map((field) => [field.column.name, field.value]));
const fieldOf = (name) => fields.find((field) => field.column.name === name);
const isSplitClock = () => model.clock.some((name) => model.columns.find((column) => column.name === name).kind !== "date");

/** A model's clock may be numbers, such as a year and a quarter. The server fills those in from `as_of`. */
function rowOf(values) {
  const row = new Map(model.columns.map(({ name, typical }) => [name, values.has(name) ? values.get(name) : typical]));
  if (isSplitClock()) for (const name of model.clock) row.set(name, null);
  return Object.fromEntries(row);
}

function predict(cases) {
  const dates = isSplitClock() ? cases.map((values) => values.get(model.clock[0]) ?? null) : null;
  return post("predict", cases.map(rowOf), { as_of: dates });
}

/** A day, only as exactly as the model's clock tells it. */
function periodOf(day, period) {
  const [year, month] = day.split("-");
  return { year, quarter: `${year} Q${Math.ceil(month / 3)}`, month: `${year}-${month}` }[period] ?? day;
}

/** The valuation date comes first, at the last sale. Its curve runs on for a while, along the forecast. */
function columnsOf({ columns: given, roles, clock, since: first, as_of: last }) {
  const isPoint = ({ name, kind }) => kind === "text" && roles.coordinates.includes(name);
  const columns = given.map((column) => (isPoint(column) ? { ...column, hint: `Both coordinates, in ${roles.coordinate_unit}` } : column));
  if (!clock.length) return columns;
  const own = columns.find(({ name }) => name === clock[0]);
  const ahead = Math.min((Date.parse(last) - Date.parse(first)) / 4, YEAR) || 0;
  const end = new Date(Date.parse(last) + ahead).toISOString().slice(0, 10);
  const time = own.kind === "date" && !own.whole ? "T00:00:00" : "";
  const [typical, ...span] = [last, first, end].map((day) => day + time);
  const hint = `Trained up to ${periodOf(last, roles.period)}`;
  const date = { name: own.name, label: "Valuation date", kind: "date", typical, span, whole: !time, hint };
  return [date, ...columns.filter(({ name }) => !clock.includes(name))];
}

/** Also after the model has been replaced. What the user changed is kept. */
async function load() {
  const found = await (await call("model")).json();
  if (found.version === model?.version) return;
  const typed = fields.filter((field) => field.value !== field.column.typical);
  const focused = fields.find((field) => field.input === document.activeElement);
  const along = fields[$("#along").selectedIndex];
  model = found;
  fields = columnsOf(model).map((column) => new Field(column, refresh));
  for (const { column, value } of typed) if (fieldOf(column.name)) fieldOf(column.name).value = value;

  document.title = $("#title").textContent = `Predicting ${shortened(model.target, 80)}`;
  $("#about").textContent = about(model);
  $("#range-label").textContent = `${percent(model.level)} range`;
  $("#fields").replaceChildren(...fields.map((field) => field.element));
  $("#fields").classList.add("brief");
  $("#more").textContent = `Show all ${fields.length} fields`;
  $("#more").hidden = fields.length <= BRIEF_FIELDS;
  Object.assign($("#find"), { hidden: fields.length <= MANY_FIELDS, value: "" });
  $("#along").replaceChildren(...fields.map((field) => html("option", {}, shortened(field.label, 60))));
  $("#along").selectedIndex = Math.max(fields.indexOf(fieldOf(along?.column.name) ?? fields.find((field) => field.column.kind === "number")), 0);
  $("#curve").hidden = $("#reasons").hidden = !fields.length;
  $("#comparables").hidden = !model.comparables;
  $("#sold-by").hidden = !model.comparables?.as_of;
  $("#sales-date").value ||= model.comparables?.as_of ?? "";
  $("#dating").hidden = !model.clock.length;
  $("#desk").hidden = false;
  fieldOf(focused?.column.name)?.input.focus();
  refresh();
}

function about({ model: name, rows, test }) {
  const trained = `Model: ${name}, trained on ${rows.toLocaleString("en")} rows.`;
  if (!test) return trained;
  const error = test.median_percent_error == null ? `it missed by ${amounts(test.mae)(test.mae)} on average` : `the median error was ${percent(test.median_percent_error / 100)}`;
  const held = test.coverage == null ? "" : `, and its ranges held ${percent(test.coverage)}`;
  return `${trained} On ${test.rows.toLocaleString("en")} rows held out for a test, ${error}${held}.`;
}

const refreshPrice = refresher($("#answer"), async () => {
  const cases = pinned ? [presentCase(), pinned] : [presentCase()];
  const { rows: [row, other], notes } = await predict(cases);
  return () => {
    const amount = amounts(row.prediction);
    $("#price").textContent = amount(row.prediction);
    $("#range").textContent = row.lower == null ? "none" : `${amount(row.lower)} to ${amount(row.upper)}`;
    show($("#warning"), row.warning ? `Warning: ${row.warning}.` : row.lower == null ? notes?.at(-1) : null);
    drawDifference(row, other, amount);
    for (const field of fields) field.mark({});
  };
}, (error) => {
  for (const figure of ["#price", "#difference"]) $(figure).textContent = "–";
  for (const figure of ["#range", "#share"]) $(figure).textContent = "";
  $("#answer").classList.remove("waiting");
  show($("#warning"), error.message);
  for (const field of fields) field.mark({ wrong: field.column.name === error.column });
});

function drawDifference(row, other, amount) {
  const changed = pinned ? fields.filter(({ column, value }) => pinned.has(column.name) && pinned.get(column.name) !== value) : [];
  const told = changed.slice(0, MOST_CHANGES).map(({ label, column, value }) => `${label} ${cell(pinned.get(column.name))} → ${cell(value)}`);
  if (changed.length > MOST_CHANGES) told.push(`and ${changed.length - MOST_CHANGES} more`);
  show($("#changes"), pinned && (told.join("; ") || "Pinned. Change a field to see the difference."));
  $("#versus").hidden = !other;
  if (!other) return;
  const gap = row.prediction - other.prediction;
  $("#difference").textContent = amount(gap, true);
  $("#share").textContent = `${other.prediction > 0 ? percent(gap / other.prediction, true) : ""} on ${amount(other.prediction)}`;
}

/** A cell's fault is told beside the price, and the section just stays dim. */
const failing = (section) => (error) => {
  if (error.column != null) return;
  section.classList.remove("waiting");
  section.querySelector(".result").replaceChildren(html("p", { class: "quiet" }, error.message));
};

const refreshReasons = refresher($("#reasons"), async () => {
  $("#comparables").classList.add("waiting");
  const date = model.clock.length ? fields[0].value : model.comparables?.as_of && $("#sales-date").value;
  const { rows: [row] } = await post("explain", [rowOf(presentCase())], { as_of: date || null });
  return () => {
    const labelOf = (name) => (isSplitClock() ? name : fieldOf(name)?.label ?? name);
    drawReasons($("#reasons .result"), row, labelOf);
    if (model.comparables) drawComparables($("#comparables .result"), row, model);
    $("#comparables").classList.remove("waiting");
    for (const field of fields) {
      if (field.column.kind === "number" && typeof field.value === "string") field.mark({ note: `Read as ${cell(row.values[field.column.name])}` });
    }
  };
}, failing($("#reasons")));

const refreshCurve = refresher($("#curve"), async () => {
  const [field, present] = [fields[$("#along").selectedIndex], presentCase()];
  const { name, kind } = field.column;
  const isWritten = kind === "number" && typeof field.value === "string";
  const here = isWritten ? (await post("explain", [rowOf(present)])).rows[0].values[name] : field.value;
  const values = valuesAlong(field.column, here);
  const differs = pinned && fields.some((own) => own !== field && pinned.get(own.column.name) !== own.value);
  const cases = (differs ? [present, pinned] : [present]).flatMap((own) => values.map((value) => new Map(own).set(name, value)));
  const { rows } = await predict(cases);
  const points = values.map((value, j) => ({ ...rows[j], value, pinned: rows[values.length + j]?.prediction }));
  const pick = (value) => {
    field.value = value;
    refresh();
  };
  return () => (redrawCurve = () => drawCurve($("#curve .result"), field, points, here, pick))();
}, failing($("#curve")));

function refresh() {
  for (const { element, column, value } of fields) element.classList.toggle("changed", value !== (pinned ? pinned.get(column.name) : column.typical));
  refreshPrice();
  if (!fields.length) return;
  refreshReasons();
  refreshCurve();
}

function showAllFields() {
  $("#fields").classList.remove("brief");
  $("#more").hidden = true;
}

$("#pin").onclick = () => {
  if (!pinned && $(".field.wrong")) return $(".field.wrong input").focus();
  pinned = pinned ? null : presentCase();
  $("#pin").textContent = pinned ? "Unpin" : "Pin this case";
  refresh();
};
$("#reset").onclick = () => {
  for (const field of fields) field.reset();
  refresh();
};
$("#more").onclick = () => {
  showAllFields();
  fields[BRIEF_FIELDS].input.focus();
};
$("#find").oninput = ({ target }) => {
  showAllFields();
  for (const field of fields) field.element.hidden = !field.label.toLowerCase().includes(target.value.trim().toLowerCase());
};
$("#sales-date").oninput = refreshReasons;
$("#along").onchange = refreshCurve;
window.onresize = () => redrawCurve();
server.answeredBy = async (version) => version === model.version || load();
takeFiles(() => (model.clock.length ? fields[0].value : null));
load().catch((error) => show($("#trouble"), error.message));
