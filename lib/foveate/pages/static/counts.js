// One camera's counts as a chart, by hour or by day, and a table of where objects went next.

const LABELLED_BARS = 6;
const COUNTS_POLL_MS = 10000;

class CountChart {
  constructor(camera) {
    const onchange = () => this.load();
    Object.assign(this, { camera, by: "hour", body: el(".stack"), place: el("select", { onchange, ariaLabel: "Zone or line" }) });
    Object.assign(this, { kind: el("select", { onchange, ariaLabel: "Class" }), day: el("input", { type: "date", onchange, ariaLabel: "Day" }) });
    this.download = el("a.button", { download: `counts-${camera.name}.csv` }, "Download");
    const intervals = choice({ hour: "By hour", day: "By day" }, this.by, (by) => ((this.by = by), this.load()));
    this.node = el(".stack", el(".row.wrap", this.place, this.kind, intervals, this.day, this.download), this.body);
  }

  refresh() {
    const { zones, lines, classes } = this.camera.shapes;
    const places = [...Object.keys(zones).map((name) => [name, `zones:${name}`]), ...Object.keys(lines).map((name) => [`${name} (line)`, `lines:${name}`])];
    refill(this.place, places, () => places.map(([text, value]) => new Option(text, value)));
    refill(this.kind, classes, () => [new Option("All classes", ""), classes.map((name) => new Option(name, name))]);
    this.node.firstChild.hidden = !places.length;
    if (!places.length) refill(this.body, null, () => el("p.quiet", "Draw a zone or a line, and what passes it is counted."));
    else if (this.query?.place !== this.place.value || Date.now() - this.loadedAt > COUNTS_POLL_MS) this.load();
  }

  async load() {
    const [kind, name] = this.place.value.split(/:(.*)/s);
    const query = { camera: this.camera.name, by: this.by, kind, name, class: this.kind.value, ...(this.day.value && { day: this.day.value }) };
    const asked = (this.query = { place: this.place.value });
    this.loadedAt = Date.now();
    this.download.href = `api/counts.csv?${new URLSearchParams(query)}`;
    const answer = await askAt("api/counts", query).catch((error) => ({ error: error.message }));
    if (asked !== this.query) return;
    if (answer.day) this.day.value ||= answer.day;
    const names = kind === "lines" ? this.camera.directionsOf(name) : { in: "in", out: "out" };
    refill(this.body, [answer, names], () => (answer.error ? banner(`Can't read the counts: ${answer.error}`, "bad") : [countBars(answer.bars, names), flowTable(answer.flows)]));
  }
}

function countBars(bars, names) {
  const ways = Object.keys(names);
  const most = Math.max(1, ...bars.flatMap(({ totals }) => Object.values(totals)));
  const words = ({ label, totals, gap }) => `${label}: ${ways.map((way) => `${count(totals[way] ?? 0)} ${names[way]}`).join(", ")}${gap ? ", not watched all the time" : ""}`;
  const [every, readout] = [Math.ceil(bars.length / LABELLED_BARS), el("span.grow")];
  const column = (each, n) => el(`.column.${each.gap ? "gap" : ""}`, { role: "img", "aria-label": words(each), onpointerenter: () => (readout.textContent = words(each)) },
    ways.map((way) => el("i", { style: { height: `${(100 * (each.totals[way] ?? 0)) / most}%` } })), n % every === 0 && el("span", each.label.slice(-5)));
  return el(".chart.panel.padded",
    el(".row.wrap", ways.map((way, n) => key(css(n ? "warn" : "accent"), `${count(sum(bars.map(({ totals }) => totals[way] ?? 0)))} ${names[way]}`)),
      bars.some(({ gap }) => gap) && key(css("well"), "not watched all the time")),
    el("p.quiet.top.row", el("span", count(most)), readout), el(".columns", bars.map(column)));
}

function flowTable(flows) {
  const named = ([kind, name]) => (kind === "lines" ? `${name} (line)` : name);
  return flows.length > 0 && el(".panel.scroll", el("table.totals", el("tr", ["From", "Went next to", "Objects"].map((word) => el("th", word))),
    flows.map((flow) => el("tr", [named(flow.from), named(flow.to), count(flow.count)].map((cell) => el("td", cell))))));
}
