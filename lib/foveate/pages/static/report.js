// report.html.

const FIRST_CARDS = 48;
const MORE_CARDS = 480;

const { summary, finds, ground: { search } } = DATA;
const statuses = Object.entries(summary.cameras);
const section = (title, ...children) => el("section.stack", el("h2", title), children);

function openFind(find) {
  openDialog([find.name, " ", ...findPills(find)], findDetail(find, DATA, !map.node.hidden), find.note && el("p.panel.padded", `Note: ${find.note}`), map.inset(find));
}

function cards(list) {
  const grid = el(".cards");
  const card = (find) => el("button.card", { onclick: () => openFind(find) },
    marked(find.picture, find.class, find.picture_box), el("span.pills", findPills(find)),
    el("span.words", el("span", findTitle(find)), el("span.quiet", dots(shortly(find), ...find.zones, ...(find.lines ?? [])))));
  const more = el("button.more", { onclick: () => add(MORE_CARDS) });
  function add(number) {
    grid.append(...list.slice(grid.children.length, grid.children.length + number).map(card));
    more.textContent = `Show more (${count(list.length - grid.children.length)} left)`;
    more.hidden = grid.children.length === list.length;
  }
  add(FIRST_CARDS);
  return [grid, more];
}

function classesOf(list) {
  const classes = Object.create(null);
  for (const find of list) classes[find.class] = (classes[find.class] ?? 0) + 1;
  return classes;
}

function cameraTable() {
  const foundBy = (name) => found.filter((find) => find.cameras.includes(name));
  const heads = ["Camera", "Frames", "Dropped", "Calls", "Never examined", "Longest wait", "Found"];
  const row = ([name, camera]) => el("tr", [
    [el("b", { title: camera.source }, name), " ", camera.state !== "done" && pill(camera.state, STATE_TONES[camera.state])],
    count(camera.frames), count(camera.dropped), count(camera.calls),
    el(`span.${Object.hasOwn(DATA.unexamined.shares, name) ? "warn" : ""}`, dots(percent(camera.missed_share), Object.keys(camera.missed_causes ?? {}).map((cause) => (cause === "budget" ? "no look" : cause)).join(", "))),
    el("span", { title: "The longest that any place went unexamined" }, span(camera.longest_unexamined_s)),
    el("span", { title: byClass(classesOf(foundBy(name))) }, count(foundBy(name).length)),
  ].map((cell) => el("td", cell)));
  return el(".panel.scroll", el("table", el("tr", heads.map((head) => el("th", head))), statuses.map(row)));
}

/** The totals of each zone, line and rule. One that was moved has a row for each place that it had. */
function countsSection() {
  const rows = DATA.totals.map(({ camera, kind, name, class: className, totals, since, folder }) => [
    camera, `${{ zones: "Zone", lines: "Line", alerts: "Rule" }[kind]} ${name}`, className,
    kind === "alerts" ? plural(totals[""], "alert") : dots(...Object.entries(totals).map(([direction, total]) => `${count(total)} ${direction}`)),
    since ? dateTime(since) : dots("the footage's start", folder)]);
  const row = (tag, cells) => el("tr", cells.map((cell) => el(tag, cell)));
  return rows.length > 0 && section("Counts",
    el(".panel.scroll", el("table.totals", row("th", ["Camera", "Where", "Class", "Total", "Since"]), rows.map((cells) => row("td", cells)))),
    el("p.quiet", el("code", "foveate history --counts day"), " on this folder gives the zones and lines by day, or by hour."));
}

const found = finds.filter(isFound);
const confirmed = found.filter((find) => find.verdict).length;
const sightings = finds.filter((find) => find.group === "sighting").length;
const [calls, slicing] = [summary.detector_calls, summary.slicing_calls];
const saving = calls && slicing > calls ? `${figure(slicing / calls)}× fewer than slicing` : "not fewer than slicing";
const overload = `overloaded: ${percent(summary.dropped / (summary.dropped + summary.frames))} of the frames were dropped`;
const [worstCamera, worstShare] = Object.entries(DATA.unexamined.shares).reduce((a, b) => (b[1] > a[1] ? b : a), ["", 0]);
const versus = (label, value) => [el("span", label), bar(value / Math.max(calls, slicing)), el("b", count(value))];
const lists = el(".stack");
const filters = new FindFilters(DATA, showLists);
const timeline = new Timeline(filters, openFind);
const map = new GroundMap(openFind);

function showLists() {
  const passing = filters.apply(finds);
  const list = (title, belongs, none) => {
    const [all, some] = [finds, passing].map((from) => from.filter(belongs));
    const number = some.length < all.length ? `${count(some.length)} of ${count(all.length)}` : count(all.length);
    return (all.length > 0 || none) && section(`${title} (${number})`, some.length ? cards(some) : el("p.empty.panel", all.length ? "Nothing matches the filters." : none));
  };
  timeline.show(DATA, finds);
  fill(lists, filters.undated(finds), list("Finds", isFound, "Nothing was confirmed."), list("Unconfirmed sightings", (find) => find.group === "sighting"),
    list("Dismissed", (find) => find.group === "dismissed"));
  map.show(passing);
}

map.ground.receive(DATA.ground);
showLists();

document.body.append(
  masthead("report", el("span.quiet", dots(dateTime(summary.started), summary.model.split(/[\\/]/).pop(), summary.provider, summary.policy))),
  el("main.stack",
    el(".banners.stack", !summary.finished && (DATA.running || !summary.unread?.length) && banner("This run is still going, or was cut off. These are its results so far."), cautions(DATA), warnings(DATA)),
    el(".tiles",
      tile("Found", count(found.length), dots(byClass(classesOf(found)) || (sightings ? "" : "nothing"), confirmed > 0 && `${count(confirmed)} confirmed in review`, sightingsLeft(sightings))),
      search && tile("Search area examined", examinedShare(search), search.gap_count ? `${plural(search.gap_count, "gap")}, the largest ${hectares(search.gaps[0].area_m2)}` : "no gaps"),
      tile("Detector calls", count(calls), summary.overloaded ? overload : saving),
      tile("Frames", count(summary.frames), `${plural(statuses.length, "camera")}, in ${span(summary.seconds)}`),
      !search && tile("Never examined", percent(worstShare), worstShare > 0 ? `of what ${worstCamera} saw` : `of the footage that was read${DATA.unexamined.notes.length ? ", apart from bright sky" : ""}`)),
    !map.node.hidden && section("Map", map.node),
    section("Exports", exportLinks(DATA.exports, "./")),
    countsSection(),
    !timeline.node.hidden && section("Timeline", timeline.node),
    finds.length > 0 && el(".row.wrap.tools", filters.node, filters.orderNode), lists,
    section("Cameras", cameraTable()),
    !summary.overloaded && section("Detector calls", el(".versus.panel.padded", versus("This run", calls), versus("Slicing every frame", slicing))),
    el("p.quiet", "To confirm or dismiss finds, run ", el("code", "foveate review"), " on this folder.")));
