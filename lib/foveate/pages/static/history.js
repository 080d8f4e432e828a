// The live page's list of events, which reaches back through the whole history.

const [HISTORY_POLL_MS, SCOPE_MS] = [1000, 30000];
/** Past this many rows, the oldest make way for new ones. "Show older" fetches them again. */
const KEPT_ROWS = 200;
const EVENT_WORDS = {
  start: ["new", "good"], end: ["gone", "quiet"], enter: ["entered", "good"], leave: ["exited", "quiet"], cross: ["crossed", "good"],
  alert: ["alert", "bad"], acknowledge: ["acknowledged", "quiet"], clear: ["cleared", "good"], arm: ["armed", "good"], disarm: ["disarmed", "warn"],
  relabel: ["reclassed", "quiet"], down: ["down", "bad"], up: ["up", "good"],
};

const eventPill = (event) => (event.cut_off ? pill("cut off", "warn") : pill(...(EVENT_WORDS[event.event] ?? [event.event, "quiet"])));
const eventTitle = (event) => (event.class ? [el("b", event.class), ` ${event.id}`, event.rides && ` on a ${event.rides}`, event.score && el("span.quiet", ` · ${percent(event.score)}`)] : el("b", event.camera));
const eventPlace = (event) => dots(event.rule, event.zone, event.line && `${event.line}, ${event.direction_name ?? `to its ${event.direction} side`}`, ...(event.zones ?? []),
  event.dwell > 0 && `stayed ${span(event.dwell)}`, event.was && `was taken for a ${event.was}`, event.fault, event.reason,
  event.alerts && plural(event.alerts.length, "alert"), event.by && (event.by === "mqtt" ? "over MQTT" : "on the page"));
const askAt = (path, query) => ask(`${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => (value ?? null) !== null))}`);
const askEvents = (query) => askAt("api/events", query);

/** An event with its pictures and clip, among all that its object did. */
async function openEvent(event) {
  const body = el(".find");
  const dialog = openDialog([eventTitle(event), " ", eventPill(event)].flat(), body);
  const show = (visit, note) => {
    const pictured = [event, ...visit].find((each) => each.picture);
    const clips = event.clip ? [event.clip] : visit.flatMap((each) => each.clip ?? []);
    const taken = pictured?.picture_time === undefined ? pictured : { time: pictured.picture_time, utc: pictured.picture_utc ?? pictured.utc };
    const moment = taken && when(taken) !== when(event) ? ` from ${when(taken)}` : "";
    refill(body, [visit, note], () => [
      pictured && [shot(pictured.picture, `Close-up${moment}`, pictured.picture_box), shot(pictured.view, `Wider view${moment}`)], clips.map(clip),
      el("dl.facts.panel.padded", fact("Camera", event.camera), fact("Time", event.utc ? dateTime(event.utc) : when(event)), fact("File", event.origin),
        fact(event.reason ? "Reason" : "Where", eventPlace(event)), fact("Followed for", event.duration > 0 && span(event.duration))),
      visit.length > 1 && el("dl.facts.panel.padded", visit.toReversed().map((each) => fact(when(each), eventPill(each), " ", eventPlace(each)))),
      note && banner(note)]);
  };
  if (!event.class) return show([]);
  const visit = [];
  try {
    for (let before; dialog.open; ) {
      const { events, rest } = await askEvents({ run: event.run, camera: event.camera, id: event.id, before });
      visit.push(...events);
      if (!(before = rest) || events.some((each) => each.event === "start")) break;
    }
    show(visit);
  } catch {
    show(visit, "The run can't be reached, so some of this object's events are not shown.");
  }
}

class EventHistory {
  constructor() {
    this.filters = new Filters(DATA.summary.live, () => this.restart());
    this.filters.offer({ event: Object.values(EVENT_WORDS).map(([word]) => word) });
    [this.rows, this.empty, this.gaps] = [el("div"), el("p.empty"), el("div")];
    this.held = el("span.quiet");
    this.older = el("button.more", { hidden: true, onclick: () => this.loadOlder() }, "Show older");
    this.node = el("aside.events.panel", el("header.stack.padded", el(".row.title", el("h2.grow", "Events"), this.held), this.filters.folded(), this.gaps), this.rows, this.empty, this.older);
    this.restart();
    poll(() => this.loadNewer(), HISTORY_POLL_MS, () => {}); // The page's alarm tells of a run that can't be reached.
  }

  restart() {
    const { from, to, event, ...query } = this.filters.chosen;
    query.event = Object.keys(EVENT_WORDS).find((name) => EVENT_WORDS[name][0] === event);
    for (const [name, seconds] of Object.entries({ from, to }).filter(([, value]) => value !== undefined)) {
      if (this.filters.byDate) query[`${name}_utc`] = new Date(seconds * 1000).toISOString();
      else query[`${name}_s`] = seconds;
    }
    // An answer is taken only while its search is still this one.
    this.search = { query, kept: KEPT_ROWS, newest: null, rest: null, begun: false, busy: false };
    fill(this.rows);
    fill(this.gaps);
    this.loadOlder();
  }

  /** Says when the cameras were not watched in the time that is searched, so that a short list can't mislead. */
  async loadScope() {
    const { search } = this;
    const { names, gaps, gap_count: number, deleted_until: deletedUntil } = await askAt("api/scope", search.query);
    if (search !== this.search) return;
    this.filters.offer(names);
    const at = (seconds) => timeOfDay(1000 * seconds);
    const unfolded = this.gaps.querySelector("details")?.open ?? false;
    const line = (gap) => el("p", el("b", gap.cameras.join(", ")), `: from ${at(gap.from_utc)} to ${at(gap.to_utc)}, ${gap.reason}`);
    fill(this.gaps, number > 0 && el("details.gaps.warn", { open: unfolded }, el("summary", `Not watched all the time: ${plural(number, "gap")}`),
      gaps.map(line), number > gaps.length && el("p", "Choose a time to see the earlier ones.")),
    deletedUntil > 0 && el("p.warn", `Events up to ${at(deletedUntil)} were deleted under a retention limit.`));
  }

  async loadOlder() {
    const { search } = this;
    if (search.busy) return;
    search.busy = true;
    this.showEnd("Searching…");
    try {
      const { events, newest, rest } = await askEvents({ ...search.query, before: search.rest });
      if (search !== this.search) return;
      if (!search.begun) this.loadScope().catch(() => {});
      Object.assign(search, { rest, begun: true, newest: search.begun ? search.newest : newest });
      this.rows.append(...this.rowsOf(events));
      search.kept = this.rows.children.length + KEPT_ROWS;
      this.showEnd();
    } catch (error) {
      if (search === this.search) this.showEnd(`Can't search the events: ${error.message}`);
    }
    search.busy = false;
  }

  async loadNewer() {
    const { search, rows, node } = this;
    if (!search.begun) return this.loadOlder();
    if (search.busy) return;
    const { events, newest, rest } = await askEvents({ ...search.query, after: search.newest });
    if (search !== this.search || search.busy) return;
    // Rows that move under the pointer can't be read or clicked. On a touch screen, :hover stays after a tap.
    const holding = events.length > 0 && rows.matches(":hover") && matchMedia("(hover: hover)").matches;
    this.held.textContent = holding ? `${count(events.length)}${rest ? "+" : ""} new: move the pointer away` : "";
    if (holding) return;
    // More has happened than one answer holds. Someone who is reading further down keeps their place until they return.
    if (rest && node.scrollTop > 0) return;
    if (rest) fill(rows), (search.rest = rest);
    if (newest !== search.newest && Date.now() - (search.scopedAt ?? 0) > SCOPE_MS) (search.scopedAt = Date.now()), this.loadScope().catch(() => {});
    search.newest = newest;
    rows.prepend(...this.rowsOf(events));
    while (rows.children.length > search.kept && !node.scrollTop) rows.lastChild.remove(), (search.rest = rows.lastChild.event.cursor);
    this.showEnd();
  }

  rowsOf(events) {
    const cursors = new Set([...this.rows.children].map((row) => row.event.cursor));
    return events.filter((event) => !cursors.has(event.cursor)).map((event) => {
      const path = event.picture ?? event.thumbnail;
      const row = item(path && picture(fileUrl(path), ""), eventTitle(event), dots(when(event), event.class && event.camera, eventPlace(event)), eventPill(event), "button");
      return Object.assign(row, { event, onclick: () => openEvent(event) });
    });
  }

  showEnd(words) {
    const none = Object.keys(this.filters.chosen).length ? "Nothing matches the filters" : "Nothing yet";
    this.empty.textContent = words ?? none;
    this.empty.hidden = !words && this.rows.children.length > 0;
    this.older.hidden = !this.search.rest;
  }
}
