// Elements and numbers. Text only ever becomes a text node, so no name or value can be taken for markup.

export const $ = (selector) => document.querySelector(selector);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function show(element, text) {
  element.hidden = !text;
  if (element.textContent !== (text ?? "")) element.textContent = text ?? ""; // or it would be read aloud again
}

const minus = (text) => text.replace(/^-/, "−");

/** A formatter with about four digits for amounts of this size, and the same places for all, so that they add up. */
export function amounts(size) {
  const places = size ? Math.max(3 - Math.floor(Math.log10(Math.abs(size))), 0) : 0;
  const digits = places > 9 || Math.abs(size) >= 1e13
    ? { notation: "scientific", maximumSignificantDigits: 4 }
    : { minimumFractionDigits: places, maximumFractionDigits: places };
  return (value, signed = false) =>
    value == null ? "none" : minus(value.toLocaleString("en", { ...digits, signDisplay: signed ? "exceptZero" : "negative" }));
}

/** A cell. A year or a postcode has no thousands mark. */
export function cell(value, digits = 7) {
  if (typeof value !== "number") return value == null || value === "" ? "unknown" : String(value);
  const precision = Math.abs(value) >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return minus(value.toLocaleString("en", { ...precision, useGrouping: "min2" }));
}

export const percent = (share, signed = false) =>
  minus(share.toLocaleString("en", { style: "percent", maximumFractionDigits: 1, signDisplay: signed ? "exceptZero" : "auto" }));

export const shortened = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);

/** The nearest of 1, 2 and 5 times a power of ten. */
export function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * (rough / power < 1.5 ? 1 : rough / power < 3.5 ? 2 : rough / power < 7.5 ? 5 : 10);
}

export const tidy = (value) => Number(value.toPrecision(12));
