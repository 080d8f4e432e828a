// The live page.

const POLL_MS = 250;
const RATES_OVER_S = 10;
const SHOWN_EVENTS = 40;
const REASONS = {
  motion: "something moved", track: "a track needs checking", survey: "a place is due for a visit",
  saliency: "something stands out", edge: "a box was cut by the edge of a look", confirm: "a weak sighting earns a second look",
  whole: "the whole frame, shrunk",
};

const cameras = new Map(Object.keys(DATA.summary.cameras).map((name) => [name, new Camera(name)]));
const [banners, tiles, legend, about] = [el(".banners.stack"), el(".tiles"), el(".legend.row.wrap"), el("span.quiet.grow.clip")];
const [events, noEvents] = [el("div"), el("p.empty", "Nothing yet")];
const recent = [];
const reasons = new Set();
let tick = 0;

function redraw() {
  const layer = LAYERS[showing.layer];
  const ramp = layer && { background: `linear-gradient(90deg, transparent, rgb(${layer.colour}))` };
  fill(legend,
    showing.tracks && [el("b", "Tracks"), key(DATA.colours.confirmed, "confirmed"), key(DATA.colours.weak, "weak")],
    showing.looks && reasons.size > 0 && [el("b", "Looks, by reason"),
      ...[...reasons].sort().map((why) => el("span", { title: REASONS[why] ?? "" }, key(reasonColour(why), why)))],
    layer && [el("b", layer.name), el("span.key", layer.ends[0], el("i.ramp", { style: ramp }), layer.ends[1])]);
  for (const camera of cameras.values()) camera.draw();
}

const toggle = (name, label) =>
  el("button", { "aria-pressed": true, onclick() {
    this.setAttribute("aria-pressed", (showing[name] = !showing[name]));
    redraw();
  } }, label);

function showSummary(summary) {
  recent.push(summary);
  while (summary.seconds - recent[0].seconds > RATES_OVER_S) recent.shift();
  const [before, statuses] = [recent[0], Object.values(summary.cameras)];
  // The budget is counted in stream time, which on files is not the clock's.
  const streamTime = (of) => (of.live ? of.seconds : Math.max(...Object.values(of.cameras).map((status) => status.time_s)));
  const [calls, seconds] = [summary.detector_calls - before.detector_calls, streamTime(summary) - streamTime(before)];
  const up = statuses.filter((status) => ["up", "done"].includes(status.state)).length;
  const saving = summary.slicing_calls / summary.detector_calls;
  about.textContent = dots(summary.model.split(/[\\/]/).pop(), summary.provider, summary.policy);
  fill(tiles,
    tile("Cameras working", `${up} of ${statuses.length}`, `${plural(summary.frames, "frame")}, ${count(summary.dropped)} dropped`),
    tile("Detector calls a second", seconds > 0 ? figure(calls / seconds) : "–", summary.budget ? `budget: ${summary.budget} on average` : "no budget set"),
    tile("Against slicing every frame", saving >= 1 && saving < Infinity ? `${figure(saving)}× fewer` : "–",
      `${count(summary.detector_calls)} calls, not ${count(summary.slicing_calls)}`),
    tile("Found", count(sum(Object.values(summary.found))), byClass(summary.found) || "nothing yet"));
  for (const [name, camera] of cameras) {
    const status = summary.cameras[name];
    const share = calls ? (status.calls - before.cameras[name].calls) / calls : 0;
    camera.describe(status, Math.min(1, Math.max(0, share)));
  }
}

function showEvent(event) {
  const [verb, tone] = { start: ["new", "good"], end: ["left", "quiet"], down: ["down", "bad"], up: ["up", "good"] }[event.event];
  const id = `${event.camera}/${event.id}`;
  const start = event.event === "end" && [...events.children].find((node) => node.dataset.id === id);
  const image = event.jpeg ? picture(`data:image/jpeg;base64,${event.jpeg}`, event.class) : start?.firstChild?.closest(".picture");
  const row = event.class
    ? item(image, [el("b", event.class), ` ${event.id}`, el("span.quiet", ` · ${percent(event.score)}`)], dots(when(event), event.camera, ...(event.zones ?? [])), pill(verb, tone))
    : item(null, [el("b", event.camera), " ", el("span.quiet", when(event))], event.reason, pill(verb, tone));
  [row.dataset.id, row.title] = [id, event.reason ?? ""];
  if (start) start.remove();
  events.prepend(row);
  events.children[SHOWN_EVENTS]?.remove();
  noEvents.hidden = true;
}

async function update() {
  const news = await ask(`api/live?after=${tick}&layer=${showing.layer}`);
  if (news.summary.started !== DATA.summary.started) return location.reload();
  tick = news.tick;
  const known = reasons.size;
  await Promise.all(Object.entries(news.previews).map(([name, preview]) => {
    for (const look of preview.looks) reasons.add(look.why);
    return Object.assign(cameras.get(name), { size: news.summary.cameras[name].size }).receive(preview);
  }));
  if (reasons.size > known) redraw();
  showSummary(news.summary);
  news.events.forEach(showEvent);
  const texts = [...news.troubles, ...news.warnings];
  if (banners.textContent !== texts.join("")) fill(banners, texts.map((text, n) => banner(text, n < news.troubles.length ? "bad" : "warn")));
}

const layers = { "": "Picture", ...Object.fromEntries(Object.entries(LAYERS).map(([id, layer]) => [id, layer.name])) };
const columns = Math.min(4, Math.ceil(Math.sqrt(cameras.size)));
for (const camera of cameras.values()) camera.canvas.onclick = () => enlarge(camera);
document.body.append(
  masthead("live", about, choice(layers, "", (layer) => ((showing.layer = layer), redraw())), el(".row", toggle("tracks", "Tracks"), toggle("looks", "Looks"))),
  el("main",
    el(".stack", banners, tiles, legend, el(".cameras", { style: { "--columns": columns } }, [...cameras.values()].map((camera) => camera.node))),
    el("aside.events.panel", el("h2.padded", "Latest events"), noEvents, events)));
showSummary(DATA.summary);
redraw();
poll(update, POLL_MS, () => fill(banners, banner("The run has ended, or can't be reached. These pictures are no longer live.", "bad")));
