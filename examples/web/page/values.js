// Draws the invoice. Whatever a model wrote goes through textContent, and so stays text.

const COLUMNS = ["description", "quantity", "price"];
const rows = document.querySelector("tbody");

export function drawInvoice(invoice, evidence = {}, corrections = []) {
  const count = invoice?.lines?.length ?? 0;
  while (rows.rows.length > count) rows.deleteRow(-1);
  while (rows.rows.length < count) {
    const row = rows.insertRow();
    for (const column of COLUMNS) row.insertCell().dataset.path = `lines.${row.sectionRowIndex}.${column}`;
  }
  for (const cell of document.querySelectorAll("[data-path]")) {
    const { path } = cell.dataset;
    const value = path.split(".").reduce((inner, step) => inner?.[step], invoice);
    const text = value === null ? "–" : String(value ?? "");
    if (cell.textContent !== text) cell.textContent = text;
    const isCorrected = corrections.some((each) => `${path}.`.startsWith(`${each}.`));
    cell.classList.toggle("corrected", isCorrected);
    cell.classList.toggle("derived", evidence[path]?.derived ?? false);
    if (evidence[path]) cell.tabIndex = 0;
    else cell.removeAttribute("tabindex");
  }
}

// For example "the total, and the quantity of line 3".
export function namesOf(paths) {
  const names = paths.slice(0, 3).map((path) => {
    const [field, index, column] = path.split(".");
    if (index === undefined) return field === "issued" ? "the date" : `the ${field}`;
    return `${column ? `the ${column} of ` : ""}line ${Number(index) + 1}`;
  });
  if (paths.length > 3) names.push(`${paths.length - 3} more`);
  return new Intl.ListFormat("en").format(names);
}
