// Calls to the server. Paths are relative, so the page works wherever the app is mounted.

import { $ } from "./dom.js";

const KEY = `ridgepole token ${location.pathname}`;
let token = "";
let asking = null;
try {
  token = sessionStorage.getItem(KEY) ?? "";
} catch {} // storage may be switched off, and then the token lasts until a reload

/** `answeredBy` hears which model gave each answer or refusal, before its caller does. */
export const server = { answeredBy: async () => {} };

function askForToken() {
  asking ??= new Promise((resolve) => {
    $("#wrong-token").textContent = token ? "That is not its token." : "";
    $("#gate").hidden = false;
    $("#token").focus();
    $("#gate").onsubmit = (event) => {
      event.preventDefault();
      token = $("#token").value.trim().replace(/[^ -~]/g, "?"); // a header holds nothing else
      try {
        sessionStorage.setItem(KEY, token);
      } catch {}
      [$("#token").value, $("#gate").hidden, asking] = ["", true, null];
      resolve();
    };
  });
  return asking;
}

/** The response, or an Error with the server's message, its `remedies` and, for a cell, its `column`. */
export async function call(path, { headers, ...options } = {}) {
  for (;;) {
    const authorization = token ? { Authorization: `Bearer ${token}` } : {};
    const response = await fetch(path, { ...options, headers: { ...headers, ...authorization } }).catch(() => {
      throw new Error("The server does not answer. Is it still running?");
    });
    const version = response.headers.get("Ridgepole-Model");
    if (version) await server.answeredBy(version);
    if (response.ok) return response;
    if (response.status !== 401) {
      const { error = `The server answered with error ${response.status}.`, column, remedies = [] } = await response.json().catch(() => ({}));
      throw Object.assign(new Error(error.replace(/^Row \d+, column/, "Column")), { column, remedies });
    }
    await askForToken();
  }
}

export async function post(path, rows, options = {}) {
  const response = await call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ rows, ...options }) });
  return response.json();
}

/**
 * A function that refreshes one section. `ask` gives a promise of a function that draws the answer. One question is out
 * at a time, and an answer is drawn only if nothing has changed since it was asked.
 */
export function refresher(section, ask, onError) {
  let wanted = 0;
  let running = false;
  return async () => {
    wanted += 1;
    section.classList.add("waiting");
    if (running) return;
    running = true;
    let asked, outcome;
    do {
      asked = wanted;
      outcome = await ask().then((draw) => ({ draw }), (error) => ({ error }));
    } while (asked !== wanted);
    running = false;
    if (outcome.error) return onError(outcome.error);
    section.classList.remove("waiting");
    outcome.draw();
  };
}
