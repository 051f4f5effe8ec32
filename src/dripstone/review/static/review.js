// The list of documents, and the values of the open one. The data's scripts call `listed`,
// `finished` and `loaded`.
"use strict";

const ROWS_AT_ONCE = 200;
const CONCERNS = ["failed", "derived", "corrected"]; // in the order in which they come first
const documents = [];
let isFinished = false;
let current = null;

function listed(entry) {
  documents.push(entry);
}

function finished() {
  isFinished = true;
}

function urgency(entry) {
  const at = CONCERNS.findIndex((concern) => entry[concern]);
  return at < 0 ? CONCERNS.length : at;
}

/** Makes rows only as they are scrolled to, so that a list of any length opens at once. */
function fill(list, items, rowOf) {
  list.observer?.disconnect();
  list.replaceChildren();
  list.scrollTop = 0;
  let count = 0;
  const more = () => {
    list.observer.disconnect();
    list.append(...items.slice(count, (count += ROWS_AT_ONCE)).map(rowOf));
    if (count < items.length) list.observer.observe(list.lastChild);
  };
  list.observer = new IntersectionObserver((seen) => seen.some((s) => s.isIntersecting) && more());
  more();
}

function badge(kind, text = kind) {
  return element("span", `badge ${kind}`, text);
}

function choose(row) {
  row.parentNode.querySelector("[aria-current]")?.removeAttribute("aria-current");
  row.setAttribute("aria-current", "true");
}

function documentRow(entry) {
  const badges = CONCERNS.filter((concern) => entry[concern]).map((concern) =>
    badge(concern, concern === "failed" ? concern : `${entry[concern]} ${concern}`),
  );
  const row = element("button", "row", element("span", "text", entry.name), ...badges);
  if (entry === current) row.setAttribute("aria-current", "true");
  row.onclick = () => {
    choose(row);
    openDocument(entry);
    document.body.classList.add("reading");
  };
  return row;
}

function valueRow(value) {
  const isPlaced = "start" in value;
  const row = element("button", "row", element("span", "path", value.path));
  if (value.derived) row.append(badge("derived"));
  if (value.change) row.append(badge("corrected"));
  if (!isPlaced && value.text !== null) row.append(badge("unplaced", "no place"));
  row.append(element("span", value.text ? "text" : "text empty", value.text || "empty"));
  if (isPlaced && value.quote !== value.text) row.append(element("q", "note", value.quote));
  if (value.change) row.append(element("span", "note", value.change));
  row.onclick = row.onfocus = () => {
    choose(row);
    viewer.point(value);
  };
  // Not `mouseenter`: that also fires when the keyboard scrolls rows under a resting mouse.
  row.onmousemove = () => row.hasAttribute("aria-current") || row.onclick();
  return row;
}

function openDocument(entry) {
  current = entry;
  byId("name").textContent = entry.name;
  loaded(entry.id, { pages: [], values: [] });
  const script = document.createElement("script");
  script.src = `review-files/document-${entry.id}.js`;
  script.onerror = () => loaded(entry.id, { pages: [], values: [], error: "Its file is missing." });
  document.head.append(script);
  script.remove(); // it runs all the same
}

function loaded(id, { pages, values, error }) {
  if (id !== current.id) return; // another was opened while this one loaded
  const rank = (value) => urgency({ derived: value.derived, corrected: value.change });
  values.sort((one, other) => rank(one) - rank(other));
  fill(byId("values"), values, valueRow);
  if (error) byId("values").prepend(element("p", "error", error));
  viewer.open(pages, values);
}

addEventListener("DOMContentLoaded", () => {
  documents.sort((one, other) => urgency(one) - urgency(other));
  const counts = CONCERNS.map((concern) => [documents.filter((d) => d[concern]).length, concern]);
  byId("summary").textContent = [
    `${documents.length.toLocaleString("en")} document${documents.length === 1 ? "" : "s"}`,
    ...counts.filter(([count]) => count).map((pair) => pair.join("\u00a0")),
    ...(isFinished ? [] : ["the run has not finished"]),
  ].join(" · ");
  if (documents.length) openDocument(documents[0]);
  document.body.classList.toggle("reading", documents.length === 1);
  byId("back").onclick = () => document.body.classList.remove("reading");
  byId("filter").oninput = () => {
    const wanted = byId("filter").value.toLowerCase();
    const matching = documents.filter((entry) => entry.name.toLowerCase().includes(wanted));
    fill(byId("documents"), matching, documentRow);
  };
  byId("filter").oninput();
});
