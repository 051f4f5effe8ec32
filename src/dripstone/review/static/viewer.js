// Shows a document one sheet at a time, as a picture or as text, with its values' places marked.
// A sheet is a page, or a part of a page whose text is too long to lay out at once.
"use strict";

const SHEET_LENGTH = 20000;
const byId = (id) => document.getElementById(id);

/** Strings among the children become text nodes, so nothing from a document is ever markup. */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function* sheetsOf(page) {
  let from = 0;
  do {
    let to = from + SHEET_LENGTH;
    if (to < page.text.length) {
      const part = page.text.slice(from, to);
      const cuts = [part.lastIndexOf("\n"), part.lastIndexOf(" ")];
      const cut = cuts.find((at) => at > SHEET_LENGTH / 2);
      // With nowhere better to cut, at least keep a surrogate pair whole.
      to = cut ? from + cut + 1 : to + (page.text.codePointAt(to - 1) > 0xffff);
    }
    yield { ...page, start: page.start + from, text: page.text.slice(from, to) };
    from = to;
  } while (from < page.text.length);
}

const isPressed = (id) => byId(id).getAttribute("aria-pressed") === "true";

const touches = (value, sheet) =>
  value?.source === sheet.source &&
  Math.max(value.start, sheet.start) < Math.min(value.end, sheet.start + sheet.text.length);

const viewer = {
  open(pages, values) {
    this.sheets = pages.flatMap((page) => [...sheetsOf(page)]);
    this.values = values.filter((value) => "start" in value).sort((a, b) => a.start - b.start);
    this.active = null;
    this.turnTo(Math.max(0, this.sheets.findIndex((sheet) => touches(this.values[0], sheet))));
  },

  point(value) {
    this.active = value;
    const at = this.sheets.findIndex((sheet) => touches(value, sheet));
    if (at < 0 || at === this.at) this.draw();
    else this.turnTo(at);
  },

  turnTo(at) {
    this.at = at;
    byId("sheet").scrollTop = 0;
    byId("previous").disabled = at <= 0;
    byId("next").disabled = at >= this.sheets.length - 1;
    const position = this.sheets.length > 1 && `${at + 1} of ${this.sheets.length}`;
    byId("label").textContent = [position, this.sheets[at]?.label].filter(Boolean).join(" · ");
    this.draw();
  },

  draw() {
    const sheet = this.sheets[this.at];
    // Some words, such as an attachment's name, are in a page's text but not in its picture.
    const isTextOnly = sheet && touches(this.active, sheet) && !this.active.boxes.length;
    const asPicture = sheet?.picture && !isPressed("as-text") && !isTextOnly;
    byId("as-text").hidden = !sheet?.picture;
    byId("zoom").hidden = !asPicture;
    byId("sheet").replaceChildren(sheet ? (asPicture ? this.picture(sheet) : this.text(sheet)) : "");
    this.reveal();
  },

  reveal() {
    const [frame, place] = [byId("sheet"), byId("sheet").querySelector(".active")];
    if (!place) return;
    const [outer, inner] = [frame.getBoundingClientRect(), place.getBoundingClientRect()];
    if (inner.top < outer.top || inner.bottom > outer.bottom)
      frame.scrollTop += inner.top - outer.top - outer.height / 3;
    if (inner.left < outer.left || inner.right > outer.right)
      frame.scrollLeft += inner.left - outer.left - Math.max(outer.width - inner.width, 0) / 2;
  },

  picture(sheet) {
    if (this.image?.getAttribute("src") !== sheet.picture) {
      this.image = Object.assign(new Image(), { src: sheet.picture, alt: sheet.label || "The page" });
      this.image.onload = () => this.reveal();
    }
    const paper = element("div", isPressed("zoom") ? "paper zoomed" : "paper", this.image);
    for (const value of this.values) {
      for (const [page, left, top, right, bottom] of value.boxes) {
        if (value.source !== sheet.source || page !== sheet.number) continue;
        const box = paper.appendChild(this.mark(value));
        box.style.inset = [top, 1 - right, 1 - bottom, left].map((n) => `${100 * n}%`).join(" ");
      }
    }
    return paper;
  },

  text(sheet) {
    const paper = element("pre", "paper");
    const { active } = this;
    let written = 0;
    for (const value of this.values.filter((each) => touches(each, sheet))) {
      // Marks cannot overlap, so the others give way to the one that is pointed at.
      const isInTheWay = touches(active, sheet) && value.start < active.end && active.start < value.end;
      const [start, end] = [Math.max(value.start - sheet.start, 0), value.end - sheet.start];
      if (start < written || (isInTheWay && value !== active)) continue;
      paper.append(sheet.text.slice(written, start), this.mark(value, sheet.text.slice(start, end)));
      written = end;
    }
    paper.append(sheet.text.slice(written));
    return paper;
  },

  mark(value, ...text) {
    const mark = element("mark", value === this.active ? "active" : "", ...text);
    mark.title = value.path;
    return mark;
  },
};

byId("previous").onclick = () => viewer.turnTo(viewer.at - 1);
byId("next").onclick = () => viewer.turnTo(viewer.at + 1);
for (const id of ["zoom", "as-text"]) {
  byId(id).onclick = () => {
    byId(id).setAttribute("aria-pressed", !isPressed(id));
    viewer.draw();
  };
}
// A whole page is too small to read on a phone.
byId("zoom").setAttribute("aria-pressed", matchMedia("(max-width: 800px)").matches);
viewer.open([], []);
