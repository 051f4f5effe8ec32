// The controls, and the one status of a run.

import { initialState, stream } from "/static/dripstone.js";
import { editText, markPlace, readFile, viewText } from "./source.js";
import { drawInvoice, namesOf } from "./values.js";

const $ = (selector) => document.querySelector(selector);
const STATUS = { ready: "Ready", streaming: "Reading…", complete: "Validated", stopped: "Stopped", error: "Failed" };
const about = await (await fetch("/about")).json();
let running = null; // the AbortController of a run or an upload
let evidence = {};
let preview; // the latest, which stays up while the model corrects it
let rejected; // the first answer that was sent back

function say(status, notice, canRetry = false) {
  $("#result").dataset.status = status;
  // A screen reader announces these whenever they are written, even with the same words.
  for (const [element, text] of [[$("#status"), STATUS[status]], [$("#notice"), notice]])
    if (element.textContent !== text) element.textContent = text;
  $("#retry").hidden = !canRetry;
}

// Unless a run is accepted, nothing of it stays: half of a number would look like a whole one.
function clear(status, notice, canRetry) {
  [evidence, preview, rejected] = [{}, undefined, undefined];
  $(".pointed")?.classList.remove("pointed");
  drawInvoice(undefined);
  say(status, notice, canRetry);
}

function explain({ error, corrections }) {
  if (error.kind === "network") return `${error.message} Check that it is still running.`;
  if (error.kind === "provider" || error.kind === "internal") return `${error.message} The server's log has the reason.`;
  if (error.kind !== "invalid") return error.message;
  const what = corrections.length ? `, after being asked to correct ${namesOf(corrections)}` : "";
  return `The model gave no valid invoice${what}. Check that the text has a supplier and a total, or use a larger model.`;
}

function show(state) {
  const { status, error, corrections } = state;
  const names = namesOf(corrections);
  if (status === "stopped") return clear(status, "You stopped it. Nothing was accepted.");
  if (status === "error") {
    // An invalid answer has been sent back several times already, so once more will hardly help.
    return clear(status, `${explain(state)} Nothing was accepted.`, error.retryable && error.kind !== "invalid");
  }
  evidence = state.evidence;
  if (corrections.length) rejected ??= preview;
  preview = state.output ?? state.value ?? (state.reset === "validation" ? preview : undefined);
  // Once a line has been withdrawn, a correction's line number may point at another line.
  const haveLinesMoved = preview?.lines?.length < rejected?.lines?.length;
  drawInvoice(preview, evidence, corrections.filter((path) => !(haveLinesMoved && path.startsWith("lines"))));
  if (status === "complete") {
    return say(status, `${names && `Corrected ${names}. `}Point at a value, or tap it, to see its place in the document.`);
  }
  say(status, names ? `Asking the model to correct ${names}…` : "These values are not accepted yet.");
}

// The buttons are never `disabled`, since that would take the keyboard's focus from them.
async function whileBusy(work) {
  const setRunning = (controller) => {
    running = controller;
    for (const id of ["#start", "#edit", "#choose"]) $(id).ariaDisabled = Boolean(running);
    $("#stop").ariaDisabled = !running;
  };
  setRunning(new AbortController());
  return work(running.signal).finally(() => setRunning(null));
}

function refuse(problem) {
  clear("error", problem);
  $("#notice").scrollIntoView({ block: "nearest" });
}

async function extract() {
  if (running) return;
  const text = $("#text").value;
  const [length, most] = [[...text].length, about.maxCharacters];
  if (!text.trim()) return refuse("There is no text. Paste an invoice, or open a file.");
  if (length > most) {
    const [has, takes] = [length, most].map((count) => count.toLocaleString("en"));
    return refuse(`The text has ${has} characters, and this page takes ${takes}. Shorten it.`);
  }
  clear("streaming", "");
  show(initialState);
  viewText();
  $("#edit").hidden = !about.model;
  $("#result .heading").scrollIntoView({ block: "nearest" });
  await whileBusy((signal) => stream("/extract", { text }, { signal, onUpdate: show }).done);
}

function edit(text) {
  clear("ready", "");
  editText(text);
  $("#edit").hidden = true;
}

async function open(file) {
  if (running || !file) return;
  if (!about.model) return refuse("A replay cannot read a file, since there is no model.");
  clear("streaming", `Opening ${file.name}…`);
  const { text, problem } = await whileBusy(async (signal) => {
    const read = await readFile(file, about.maxBytes, signal);
    return signal.aborted ? {} : read;
  });
  if (problem) return refuse(problem);
  if (text === undefined) return show({ ...initialState, status: "stopped" });
  if (!text.trim()) return refuse(`${file.name} has no text in it.`);
  edit(text);
  await extract();
}

function point({ target }) {
  const span = evidence[target.dataset.path];
  if (!span) return;
  $(".pointed")?.classList.remove("pointed");
  target.classList.add("pointed");
  markPlace(span);
}

$("#start").onclick = extract;
$("#stop").onclick = () => running?.abort();
$("#retry").onclick = () => {
  $("#start").focus(); // this button is about to go
  extract();
};
$("#edit").onclick = () => {
  if (running) return;
  edit();
  $("#text").focus();
};
$("#choose").onclick = () => running || $("#file").click();
$("#file").onchange = ({ target }) => {
  open(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
};
for (const type of ["pointerover", "focusin", "click"]) $("#result").addEventListener(type, point);
for (const type of ["dragover", "dragleave", "drop"])
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") open(event.dataTransfer.files[0]);
  });

editText(about.sample);
$("#text").readOnly = $("#choose").hidden = !about.model;
$("#about").textContent = about.model
  ? `Paste an invoice or drop a file. It is read by ${about.model}.` +
    (about.model.startsWith("local/") ? " That runs on this machine, and its first run may take minutes to download it." : "")
  : 'This is a replay of a scripted answer, so it takes no other text. For your own, install the extra "local" or name a model.';
