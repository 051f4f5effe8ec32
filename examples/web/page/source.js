// The document: a box to type in before a run, and after it a view in which a place can be marked.

const box = document.querySelector("#text");
const view = document.querySelector("#document");

export function editText(text = box.value) {
  box.value = text;
  [box.hidden, view.hidden] = [false, true];
}

export function viewText() {
  markPlace(undefined);
  [box.hidden, view.hidden] = [true, false];
}

export function markPlace(span) {
  const text = box.value;
  if (!span) return view.replaceChildren(text);
  const mark = document.createElement("mark");
  mark.textContent = text.slice(span.start, span.end);
  view.replaceChildren(text.slice(0, span.start), mark, text.slice(span.end));
  // scrollIntoView would also move the page, and take the value from under the pointer.
  view.scrollTop = mark.offsetTop - (view.clientHeight - mark.offsetHeight) / 2;
}

// Gives { text } or { problem }.
export async function readFile(file, maxBytes, signal) {
  if (file.size > maxBytes) return { problem: `${file.name} is over ${maxBytes / 1e6} MB. Use a smaller file.` };
  try {
    const headers = { "Content-Type": "application/octet-stream" };
    const url = `/read?name=${encodeURIComponent(file.name)}`;
    return await (await fetch(url, { method: "POST", headers, body: file, signal })).json();
  } catch {
    return { problem: `${file.name} could not be sent. Check that it is a file, and that the server is running.` };
  }
}
