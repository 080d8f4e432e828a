// The live page.

const POLL_MS = 500;
/** A request that has hung this long raises the alarm, though it may still be answered until it is given up. */
const [HUNG_MS, GIVE_UP_MS] = [2500, 10000];
const RATES_OVER_S = 10;
const NAMED_CAMERAS = 4;
/** More cameras than this don't fit a screen, so those where something is happening come first. */
const UNSORTED_CAMERAS = 9;
const REASONS = {
  motion: "something moved", track: "a track needs checking", survey: "a place is new, or due for its revisit",
  saliency: "something stands out", edge: "a box was cut by the edge of a look", confirm: "a tentative track gets a second look",
  whole: "the whole frame, shrunk",
};

const state = { ...DATA, every_s: 0, heardAt: Date.now(), error: null };
const cameras = new Map();
const [alarm, notices, tiles, legend] = [el(".alarm", { role: "alert" }), el(".banners"), el(".tiles"), el(".legend.row.wrap")];
const [about, grid] = [el("span.quiet.grow.clip"), el(".cameras")];
const events = new EventHistory();
const search = new LiveSearch();
const desk = new Desk(() => show());
/** The summaries of the last seconds, from which rates are worked out. */
const recent = [];
const [reasons, dismissed] = [new Set(), new Set()];

function redraw() {
  const layer = LAYERS[showing.layer];
  const ramp = layer && { background: `linear-gradient(90deg, transparent, rgb(${layer.colour}))` };
  fill(legend,
    showing.tracks && [el("b", "Tracks"), key(DATA.colours.confirmed, "confirmed"), key(DATA.colours.tentative, "tentative")],
    showing.looks && reasons.size > 0 && [el("b", "Looks"), ...[...reasons].sort().map((why) => key(reasonColour(why), REASONS[why] ? `${why}: ${REASONS[why]}` : why))],
    layer && [el("b", layer.name), el("span.key", layer.ends[0], el("i.ramp", { style: ramp }), layer.ends[1])]);
  for (const camera of cameras.values()) camera.draw();
}

const toggle = (name, label) =>
  el("button", { "aria-pressed": showing[name], onclick() {
    this.setAttribute("aria-pressed", (showing[name] = !showing[name]));
    redraw();
  } }, label);

/** Why the pictures are not live, in a few words and in a sentence. Nothing if they are. */
function fault() {
  const since = timeOfDay(state.heardAt);
  if (state.error?.status === 401) return ["Not live: the token is needed", `The server has a new token, so nothing here is newer than ${since}.`];
  if (state.error) return ["Not live: no answer from the run", `No answer from the run since ${since}. It has ended, or can't be reached. Nothing here is live.`];
  return state.health.status === "stalled" ? ["Not live: the run has stalled", "The run has stalled: cameras are up, but no frame is being processed. Nothing here is live."] : [];
}

/** Adds and removes cameras as the config changes. */
function showShapes(shapes) {
  for (const [name, camera] of cameras) if (!Object.hasOwn(shapes, name)) camera.node.closest("dialog")?.close(), cameras.delete(name);
  for (const [name, own] of Object.entries(shapes)) {
    if (!cameras.has(name)) cameras.set(name, new Camera(name, (camera) => enlarge(camera, { alarm, controls, legend })));
    const camera = Object.assign(cameras.get(name), { shapes: own });
    if (!camera.node.isConnected) grid.append(el("div", { name }, camera.node));
    camera.draw();
  }
  for (const slot of [...grid.children]) if (!cameras.has(slot.name)) slot.remove();
  grid.style.setProperty("--columns", Math.min(4, Math.ceil(Math.sqrt(cameras.size))));
  const names = (kind) => Object.values(shapes).flatMap((own) => Object.keys(own[kind]));
  events.filters.offer({ camera: cameras.keys(), zone: names("zones"), line: names("lines") });
}

/** With a map it counts finds, as the review does. Without one it counts tracks. */
function foundTile() {
  const { summary } = state;
  const [found, sightings] = search.groups ? [search.found, search.groups.sighting] : [summary.found, state.sightings];
  const words = dots(byClass(found), sightingsLeft(sightings)) || "nothing yet";
  return tile("Found", count(sum(Object.values(found))), dots(words, summary.live && !search.groups && `since ${timeOfDay(summary.started)}`));
}

/** It also runs between answers, since pictures grow old and the alarm must come when none arrives. */
function show() {
  const { summary } = state;
  const [before, statuses] = [recent[0], Object.entries(summary.cameras)];
  // The budget is counted in stream time, which on files is not the clock's.
  const streamTime = (of) => (of.live ? of.seconds : Math.max(...Object.values(of.cameras).map((status) => status.time_s)));
  const [calls, seconds] = [summary.detector_calls - before.detector_calls, streamTime(summary) - streamTime(before)];
  const out = statuses.filter(([, status]) => !["up", "done"].includes(status.state)).map(([name]) => name);
  const saving = summary.slicing_calls / summary.detector_calls;
  const [brief, sentence] = fault();
  refill(alarm, sentence, () => sentence && [sentence, state.error?.status === 401 && tokenForm(() => update().catch(fail))]);
  document.title = dots(desk.title, sentence ? "Not live · foveate" : "foveate live");
  desk.siteSwitch.hidden = desk.isArmed() && !Object.values(state.shapes).some(({ rules }) => rules.length);
  about.textContent = dots(summary.model.split(/[\\/]/).pop(), summary.provider, summary.policy);
  const notWorking = `not ${out.slice(0, NAMED_CAMERAS).join(", ")}${out.length > NAMED_CAMERAS ? ` and ${out.length - NAMED_CAMERAS} more` : ""}`;
  fill(tiles,
    tile("Cameras working", brief ? "–" : `${statuses.length - out.length} of ${statuses.length}`,
      out.length ? notWorking : `${plural(summary.frames, "frame")}, ${count(summary.dropped)} dropped`),
    tile("Detector calls a second", seconds > 0 && !brief ? figure(calls / seconds) : "–", summary.budget ? `budget: ${summary.budget} on average` : "no budget set"),
    tile("Against slicing every frame", saving >= 1 && saving < Infinity && !summary.overloaded ? `${figure(saving)}× fewer` : "–",
      summary.overloaded ? "overloaded: many frames were dropped" : `${count(summary.detector_calls)} calls, not ${count(summary.slicing_calls)}`),
    foundTile());
  for (const [name, status] of statuses) {
    const share = calls ? (status.calls - (before.cameras[name]?.calls ?? 0)) / calls : 0;
    const downSince = Object.hasOwn(state.down_since, name) && state.down_since[name];
    cameras.get(name)?.describe({ status, share: Math.min(1, Math.max(0, share)), downSince, fault: brief, everyS: state.every_s });
  }
  showAlerts();
  showNotices();
}

/** Marks the cameras whose alerts wait, and puts them first. Nothing moves while the pointer is over the cameras. */
function showAlerts() {
  const sorting = cameras.size > UNSORTED_CAMERAS && !(grid.matches(":hover") && matchMedia("(hover: hover)").matches);
  for (const slot of grid.children) {
    const [camera, rule] = [cameras.get(slot.name), entry(desk.state.cameras, slot.name)];
    camera.alert.textContent = rule ? `Alert: ${rule}` : "";
    camera.node.classList.toggle("alerting", Boolean(rule));
    if (sorting) slot.style.order = rule ? -2 : state.active.includes(slot.name) ? -1 : 0;
    camera.onnews?.();
  }
}

/** One folded line, however many there are. A problem stays until it is over; a warning can be dismissed. */
function showNotices() {
  const { problems } = state.health;
  const warnings = state.summary.warnings.filter((text) => !dismissed.has(text) && !problems.includes(text)).reverse();
  const dismiss = (label, texts) => el("button", { onclick: () => (texts.forEach((text) => dismissed.add(text)), showNotices()) }, label);
  const unfolded = notices.firstChild?.open ?? false;
  refill(notices, [problems, warnings], () => problems.length + warnings.length > 0 &&
    el(`details.warnings.${problems.length ? "bad" : "warn"}`, { open: unfolded },
      el("summary.clip", dots(problems.length && plural(problems.length, "problem"), warnings.length && plural(warnings.length, "warning")), `: ${problems[0] ?? warnings[0]}`),
      el(".stack", problems.map((text) => banner(text, "bad")), warnings.length > 1 && el("div", dismiss("Dismiss all", warnings)),
        warnings.map((text) => el(".notice", el(".grow", banner(text)), dismiss("Dismiss", [text]))))));
}

function receive(news) {
  Object.assign(state, news, { heardAt: Date.now(), error: null });
  recent.push(news.summary);
  while (news.summary.seconds - recent[0].seconds > RATES_OVER_S) recent.shift();
  if (news.mapped) search.start();
  if (news.shapes) showShapes(news.shapes);
  events.filters.offer({ class: Object.keys(news.summary.found) });
}

/** The site has been restarted. The page stays, with its filters and whatever is being drawn or typed, and asks for all anew. */
function goOn(summary) {
  Object.assign(state, { summary, shapes_version: 0 });
  recent.splice(0, recent.length, summary);
  for (const { preview } of cameras.values()) if (preview) preview.number = 0;
}

function fail(error) {
  state.error = error;
  show();
}

/** Pictures are made only of the cameras that are on the screen. */
async function update() {
  const all = [...cameras.values()];
  const enlarged = all.filter((camera) => camera.node.closest("dialog"));
  const seen = enlarged.length ? enlarged : all.filter((camera) => camera.onScreen);
  const view = { cameras: Object.fromEntries(seen.map((camera) => [camera.name, camera.view])), layer: showing.layer, shapes: state.shapes_version };
  const hung = setTimeout(() => fail(state.error ?? new Error("no answer")), HUNG_MS);
  const { previews, ...news } = await ask(`api/live?${new URLSearchParams({ view: JSON.stringify(view) })}`, null, GIVE_UP_MS).finally(() => clearTimeout(hung));
  if (news.summary.started !== DATA.summary.started || news.release !== DATA.release) return location.reload();
  if (news.summary.resumed !== state.summary.resumed) return goOn(news.summary);
  receive(news);
  const known = reasons.size;
  await Promise.all(Object.entries(previews).filter(([name]) => cameras.has(name)).map(([name, preview]) => {
    for (const look of preview.looks) reasons.add(look.why);
    return Object.assign(cameras.get(name), { status: news.summary.cameras[name] }).receive(preview);
  }));
  if (reasons.size > known) redraw();
  show();
}

const layers = { "": "Picture", ...Object.fromEntries(Object.entries(LAYERS).map(([id, layer]) => [id, layer.name])) };
const controls = el(".row.wrap", choice(layers, "", (layer) => ((showing.layer = layer), redraw())), toggle("tracks", "Tracks"), toggle("looks", "Looks"));
document.body.append(el(".pinned", alarm, desk.node), masthead("live", about, controls, desk.siteSwitch), el("main", notices, search.node, el(".stack", tiles, grid, legend), events.node));
receive(DATA);
show();
redraw();
poll(update, POLL_MS, fail);
setInterval(() => Date.now() - state.heardAt > 2 * POLL_MS && show(), 1000);
