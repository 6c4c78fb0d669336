// One field for each column.

import { cell, html, roundStep, tidy } from "./dom.js";

const FEW_LEVELS = 15; // more than this get a list to search
const MOST_MATCHES = 50;
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();
const isPlain = (text) => /^-?\d{1,15}(\.\d+)?$/.test(text);
let made = 0;

export class Field {
  constructor(column, onChange) {
    const id = `field-${made++}`;
    this.column = column;
    this.label = column.label ?? column.name;
    this.usual = column.hint ?? hintOf(column);
    this.hint = html("small", { id: `${id}-hint` }, this.usual);
    this.input = controlOf(column);
    Object.assign(this.input, { id, autocomplete: "off", spellcheck: false });
    this.input.setAttribute("aria-describedby", this.hint.id);
    this.input.addEventListener("input", onChange);
    const list = this.input.tagName === "INPUT" && column.levels?.length ? searchable(this.input, column.levels, onChange) : null;
    if (column.kind === "number") this.input.addEventListener("keydown", (event) => this.step(event) && onChange());
    this.element = html("div", { class: "field" }, html("label", { for: id }, this.label), this.input, list, this.hint);
    this.reset();
  }

  reset() {
    this.value = this.column.typical;
  }

  /** What is not a plain number is sent as it was typed, for the server to read. */
  get value() {
    const text = this.input.tagName === "SELECT" ? this.column.levels[this.input.selectedIndex] : this.input.value.trim();
    return !text ? null : this.column.kind === "number" && isPlain(text) ? Number(text) : text;
  }

  set value(value) {
    const { levels } = this.column;
    if (this.input.tagName === "SELECT") this.input.selectedIndex = levels.includes(value) ? levels.indexOf(value) : levels.length;
    else this.input.value = value ?? "";
  }

  /** The arrow keys move a number by about a twentieth of its usual stretch. */
  step(event) {
    const sign = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    const { span: [low, high], whole, typical } = this.column;
    if (!sign || typeof this.value === "string") return false;
    const size = roundStep((high - low) / 20 || 1);
    this.value = tidy((this.value ?? typical) + sign * (whole ? Math.max(size, 1) : size));
    event.preventDefault();
    return true;
  }

  mark({ wrong = false, note = null }) {
    this.element.classList.toggle("wrong", wrong);
    this.input.setAttribute("aria-invalid", wrong);
    this.hint.textContent = note ?? this.usual;
  }
}

function hintOf({ kind, range, levels }) {
  if (range) return range.map((end) => (kind === "date" ? end.slice(0, 10) : cell(end, 5))).join(" to ");
  if (kind === "text") return "Any text";
  return levels.length > FEW_LEVELS ? `Search among ${levels.length.toLocaleString("en")}` : "";
}

function controlOf({ kind, levels, typical, range }) {
  if (kind === "date") return html("input", typical.includes("T") ? { type: "datetime-local", step: 1 } : { type: "date", max: "9999-12-31" });
  if (kind === "number") return html("input", { inputmode: range[0] >= 0 ? "decimal" : null }); // that keypad may lack a minus
  if (kind === "text" || levels.length > FEW_LEVELS) return html("input");
  return html("select", {}, [...levels, "(unknown)"].map((level) => html("option", {}, level)));
}

/** Makes an input a combobox, as in the ARIA Authoring Practices, and gives its list. Any other text may be kept. */
function searchable(input, levels, onChange) {
  const list = html("ul", { id: `${input.id}-list`, role: "listbox", "aria-label": "Matches", tabindex: -1, hidden: "" });
  const keys = levels.map(fold);
  let matches = [];
  let active = -1;

  function highlight(at) {
    active = at;
    matches.forEach((_, j) => list.children[j].setAttribute("aria-selected", j === at));
    list.children[at]?.scrollIntoView({ block: "nearest" });
    if (at < 0) input.removeAttribute("aria-activedescendant");
    else input.setAttribute("aria-activedescendant", list.children[at].id);
  }

  function open(text) {
    const key = fold(text);
    const ranks = [(own) => own === key, (own) => own.startsWith(key), (own) => own.includes(key)];
    const found = [...new Set(ranks.flatMap((fits) => levels.filter((_, j) => fits(keys[j]))))];
    matches = found.slice(0, MOST_MATCHES);
    list.replaceChildren(...matches.map((level, j) => html("li", { id: `${list.id}-${j}`, role: "option" }, level)));
    const rest = found.length - matches.length;
    if (rest) list.append(html("li", { class: "quiet", role: "presentation" }, `and ${rest.toLocaleString("en")} more`));
    toggle(found.length > 0);
    list.scrollTop = 0;
    list.scrollIntoView({ block: "nearest" });
  }

  function toggle(shown) {
    list.hidden = !shown;
    input.setAttribute("aria-expanded", shown);
    highlight(-1);
  }

  function choose(at) {
    input.value = matches[at];
    toggle(false);
    onChange();
  }

  input.setAttribute("role", "combobox");
  input.setAttribute("aria-autocomplete", "list");
  input.setAttribute("aria-controls", list.id);
  toggle(false);
  input.addEventListener("input", () => open(input.value));
  input.addEventListener("focus", () => input.select());
  input.addEventListener("click", () => list.hidden && open(""));
  input.addEventListener("blur", () => toggle(false));
  input.addEventListener("keydown", (event) => {
    if (event.isComposing) return; // these keys then belong to the input method
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) {
      if (list.hidden) open(levels.includes(input.value) ? "" : input.value);
      if (matches.length) highlight(active < 0 && move < 0 ? matches.length - 1 : (active + move + matches.length) % matches.length);
      event.preventDefault();
    } else if (event.key === "Escape") toggle(false);
    else if (!list.hidden && (event.key === "Enter" || (event.key === "Tab" && active >= 0))) choose(Math.max(active, 0));
  });
  list.addEventListener("mousedown", (event) => event.preventDefault()); // keeps the focus, and so the list
  list.addEventListener("click", (event) => {
    const at = [...list.children].indexOf(event.target);
    if (at >= 0 && at < matches.length) choose(at);
  });
  return list;
}
