// The filters of the live page's history, the report and the review.

class Filters {
  /** `camera`, `class`, `zone`, `line` and `event`, where chosen. `from` and `to` are seconds: Unix time if `byDate`. */
  chosen = {};

  /** Without `byDate`, times are typed as a video player shows them. */
  constructor(byDate, onchange) {
    Object.assign(this, { byDate, onchange });
    const changed = () => this.read();
    const menu = () => el("select", { onchange: changed });
    const time = () => el("input", byDate ? { type: "datetime-local", onchange: changed }
      : { placeholder: "m:ss", pattern: String.raw`\s*\d+(:\d+){0,2}(\.\d+)?\s*`, oninput: changed });
    this.fields = { Camera: menu(), Class: menu(), "Zone or line": menu(), Event: menu(), From: time(), To: time() };
    this.clearButton = el("button", { hidden: true, onclick: () => this.clear() }, "Clear");
    this.title = el("summary", "Filters");
    for (const [label, field] of Object.entries(this.fields)) field.ariaLabel = label;
    this.node = el(".filters", { role: "search" }, Object.entries(this.fields).map(([label, field]) => el("label", label, field)), this.clearButton);
    this.offered = { camera: new Set(), class: new Set(), zone: new Set(), line: new Set(), event: new Set() };
  }

  /** For where there is little room. */
  folded() {
    return el("details", this.title, this.node);
  }

  /** Adds values to choose from, by field. None is ever taken away, since earlier events may have it. */
  offer(values) {
    for (const [name, list] of Object.entries(values)) for (const value of list) this.offered[name].add(value);
    const options = (name, suffix = "") => [...this.offered[name]].sort((a, b) => a.localeCompare(b, undefined, { numeric: true }))
      .map((value) => [`${name}:${value}`, value + suffix]);
    const menus = { Camera: options("camera"), Class: options("class"), "Zone or line": [...options("zone"), ...options("line", " (line)")], Event: options("event") };
    for (const [label, list] of Object.entries(menus)) {
      const menu = this.fields[label];
      const { value } = menu;
      refill(menu, list, () => [new Option("Any", ""), list.map(([id, text]) => new Option(text, id, false, id === value))]);
      menu.parentNode.hidden = !list.length;
    }
  }

  /** Sets the times to the whole minutes or seconds that cover this stretch. */
  choose(from, to) {
    const text = (seconds) => (this.byDate ? wallText(seconds).slice(0, 16) : clock(seconds));
    [this.fields.From.value, this.fields.To.value] = [text(from), text(Math.max(from, Math.ceil(to) - 1))];
    this.node.closest("details")?.toggleAttribute("open", true);
    this.read();
  }

  clear() {
    for (const field of Object.values(this.fields)) field.value = "";
    this.read();
  }

  read() {
    const { From, To, ...menus } = this.fields;
    const chosen = Object.fromEntries(Object.values(menus).filter((menu) => menu.value).map((menu) => menu.value.split(/:(.*)/s)));
    const seconds = ({ value }) => (this.byDate ? wallTimes(value) : [value.split(":").reduce((sofar, part) => sofar * 60 + Number(part), 0)]);
    const given = (field) => field.value && field.validity.valid;
    if (given(From)) chosen.from = Math.min(...seconds(From));
    // The last minute or second that is typed is included whole.
    if (given(To)) chosen.to = Math.max(...seconds(To)) + (this.byDate ? 60 : 1);
    const number = Object.keys((this.chosen = chosen)).length;
    this.title.textContent = number ? `Filters (${number} set)` : "Filters";
    this.clearButton.hidden = !number;
    this.onchange();
  }
}
