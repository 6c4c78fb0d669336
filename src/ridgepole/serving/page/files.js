// A table goes to the server, and comes back valued.

import { call } from "./api.js";
import { $, html } from "./dom.js";

const XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";
let latest = null;
let link = null;

/** `valuationDate` gives the page's date, if it has one. */
export function takeFiles(valuationDate) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  $("#file").onchange = ({ target }) => {
    if (target.files.length) value(target.files[0], valuationDate());
    target.value = ""; // so that the same file, once mended, can be chosen again
  };
  // Anywhere on the page: a near miss would otherwise leave it, to show the file.
  document.ondragover = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    $("#drop").classList.add("over");
  };
  document.ondragleave = () => $("#drop").classList.remove("over");
  document.ondrop = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    $("#drop").classList.remove("over");
    $("#drop").scrollIntoView({ block: "nearest" });
    value(event.dataTransfer.files[0], valuationDate());
  };
}

async function value(file, date) {
  latest = file;
  const say = (...parts) => latest === file && $("#file-result").replaceChildren(...parts);
  const isWorkbook = /\.(xlsx?|xlsm|ods)$/i.test(file.name);
  const headers = { "Content-Type": "application/octet-stream", Accept: isWorkbook ? XLSX : "text/csv" };
  const send = () => call(asOf ? `predict?as_of=${asOf}` : "predict", { method: "POST", headers, body: file });
  let asOf = $("#all-at-date").checked && date;
  say(html("p", {}, `Valuing ${file.name}…`));
  try {
    const response = await send().catch((error) => {
      if (asOf || !date || !error.remedies?.some(({ option }) => option === "as_of")) throw error;
      asOf = date; // the table has no dates of its own
      return send();
    });
    const table = await response.blob();
    if (latest !== file) return;
    if (link) URL.revokeObjectURL(link.href);
    const name = `${file.name.replace(/\.[^.]*$/, "")}-valued.${isWorkbook ? "xlsx" : "csv"}`;
    link = html("a", { href: URL.createObjectURL(table), download: name }, name);
    const notes = JSON.parse(response.headers.get("Ridgepole-Notes") ?? "[]").map((note) => html("p", { class: "quiet" }, note));
    say(html("p", {}, asOf ? `Valued at ${asOf}: ` : "Valued: ", link), ...notes);
    link.click();
  } catch (error) {
    say(html("p", { class: "caution" }, error.message));
  }
}
