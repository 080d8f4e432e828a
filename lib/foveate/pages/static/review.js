// The review: go through the finds, and confirm or dismiss each.

const POLL_MS = 1500;
const ROW_PX = 68;
const MOST_UNDOS = 200;
const TABS = { all: "All", open: "To review", confirmed: "Confirmed", dismissed: "Dismissed", disputed: "Disputed" };

const state = { ...DATA };
/** The server's finds by key. `edit` changes them at once, and keeps the originals until the server has answered. */
let byKey = new Map(DATA.finds.map((find) => [find.key, find]));
const originals = new Map();
const undoable = new KeptList("undo");
/** The keys of finds that came up for review, or came to be disputed, and have not been opened since. */
const [arrived, contested] = [new Set(), new Set()];
let splitSettled = 0;
let [tab, listed, selected, selectedGroup] = ["all", [], null, null];

const inTab = (find, name) => name === "all" || (["open", "disputed"].includes(name) ? find[name] : find.verdict === name);
/** Finds merge and split while the run goes on, so one is followed by its first track. */
const current = (old) => old && (byKey.get(old.key) ?? state.finds.find((find) => find.keys.includes(old.key)));
const section = (find) => (filters.order === "best" ? find.group : isFound(find));

const [rows, detail, progress] = [el("div"), el("div"), el("span.quiet.grow")];
const [banners, notices, trouble] = [el(".banners.stack"), el(".banners.stack"), el(".banners.stack")];
const list = el(".list.panel", { role: "listbox", "aria-label": "Finds", onscroll: drawRows }, rows);
const tabs = choice(TABS, tab, (name) => ((tab = name), startList()));
const filters = new FindFilters(DATA, () => (timeline.show(state, state.finds), startList()));
const timeline = new Timeline(filters, reveal);
const map = new GroundMap(reveal);
const showTrouble = (text, status) =>
  refill(trouble, text, () => text && [banner(text, "bad"), status === 401 && tokenForm(() => showTrouble())]);
const changes = new Changes(() => update().catch(showFailure), showTrouble, `start foveate review again on port ${location.port}`);
const note = el("input", { placeholder: "Note (N)", maxLength: DATA.longest_note, "aria-label": "Note", onblur: saveNote, oninput() {
  note.editing ??= { find: selected, was: selected.note ?? "", replaces: selected.notes ?? [] };
} });
const action = (selector, label, letter, act) =>
  el(`button.${selector}`, { onclick() { if (this.ariaDisabled !== "true") act(); } }, label, " ", el("kbd", letter));
const confirmButton = action("good", "Confirm", "C", () => judge("confirmed"));
const dismissButton = action("bad", "Dismiss", "D", () => judge("dismissed"));
const undoButton = action("", "Undo", "U", undo);

/** Only the rows in sight exist, so the list opens as quickly with 10,000 finds as with ten. */
function drawRows() {
  const first = Math.floor(list.scrollTop / ROW_PX);
  const old = new Map([...rows.children].map((row) => [row.picture, row.firstChild]));
  fill(rows, listed.slice(first, first + Math.ceil(innerHeight / ROW_PX) + 1).map((find, n) => {
    const image = (find.picture && old.get(find.picture)) || picture(fileUrl(find.picture), "");
    const marks = el("span.pills", arrived.has(find.key) && pill("new", "bad"), findPills(find), !find.verdict && find.group === "sighting" && pill("sighting", "warn"));
    const row = item(image, findTitle(find), find.note || dots(shortly(find), find.cameras.join(", ")), marks);
    // Not a click: leaving the note redraws the rows before one would end.
    Object.assign(row, { picture: find.picture, role: "option", ariaSelected: find === selected, onmousedown: () => reveal(find) });
    row.classList.toggle("dismissed", find.verdict === "dismissed");
    row.classList.toggle("first-of-group", first + n > 0 && section(listed[first + n - 1]) !== section(find));
    row.style.top = `${(first + n) * ROW_PX}px`;
    return row;
  }));
}

/** The selected find keeps its place in the list, and on the screen, whatever others do to it or around it. */
function relist() {
  const [before, at] = [listed, listed.findIndex((find) => current(find) === selected)];
  listed = filters.apply(state.finds).filter((find) => inTab(find, tab));
  if (at >= 0 && (!inTab(selected, tab) || selected.group !== (selectedGroup ?? selected.group))) {
    listed = listed.filter((find) => find !== selected);
    const next = before.slice(at + 1).map(current).find((find) => find?.group === selectedGroup && listed.includes(find));
    listed.splice(next ? listed.indexOf(next) : at, 0, selected);
  }
  rows.style.height = `${listed.length * ROW_PX}px`;
  if (at >= 0) list.scrollTop += (listed.indexOf(selected) - at) * ROW_PX;
}

function startList() {
  listed = [];
  relist();
  select(listed.find((find) => tab === "all" && find.open) ?? listed[0]);
}

function refresh() {
  const [all, open] = [state.finds.length, state.finds.filter((find) => find.open).length];
  const passing = state.finds.filter((find) => filters.passes(find));
  for (const button of tabs.children) fill(button, TABS[button.value], el("br"), el("b", count(passing.filter((find) => inTab(find, button.value)).length)));
  tabs.lastChild.hidden = !passing.some((find) => find.disputed) && tab !== "disputed";
  progress.textContent = dots(DATA.name, `${count(all - open)} of ${count(all)} reviewed`, `${count(state.finds.filter(isFound).length)} found`,
    state.running ? "the run is still going" : !state.summary.finished && "the run was cut off", originals.size > 0 && "saving…");
  for (const control of [confirmButton, dismissButton, note]) control.disabled = !selected;
  undoButton.disabled = !undoable.items.length;
  confirmButton.ariaPressed = selected?.verdict === "confirmed";
  dismissButton.ariaPressed = selected?.verdict === "dismissed";
  if (!note.editing) note.value = selected?.note ?? "";
  showDetail();
  showNotices();
  map.view.mark(selected);
  drawRows();
}

function showDetail() {
  const pictures = JSON.stringify([selected?.keys, selected?.frames]);
  refill(detail, selected, () => (selected ? findDetail(selected, state, !map.node.hidden, split) : el("p.empty.panel", "Nothing here.")));
  if (detail.pictures && pictures !== detail.pictures) {
    const settle = (waiting) => [confirmButton, dismissButton].forEach((button) => (button.ariaDisabled = waiting));
    settle(true);
    clearTimeout(detail.timer);
    detail.timer = setTimeout(() => settle(false), JUDGE_AFTER_MS);
  }
  detail.pictures = pictures;
}

function showNotices() {
  const pointer = (keys, words) => keys.size > 0 &&
    banner([words, el("button", { onclick: () => reveal(byKey.get([...keys][0])) }, "Show")]);
  const parts = [
    filters.undated(state.finds),
    selected?.disputed && dispute(selected),
    selected && gainedTrack(selected) && banner("This find was seen again after it was judged. Look at each of its tracks."),
    pointer(contested, `Another reviewer disagrees with you about ${plural(contested.size, "find")}.`),
    pointer(arrived, `${plural(arrived.size, "new find")} to review.`),
  ].filter(Boolean);
  if (notices.textContent !== parts.map((part) => part.textContent).join("")) fill(notices, parts);
}

function dispute({ verdicts, verdict }) {
  const said = verdicts.map((each) => `${isMine(each) ? "you" : "another reviewer"} ${each.value} it${each.overruled ? " (overruled)" : ""}`);
  const canOverrule = verdict === "confirmed" && verdicts.some((each) => isMine(each) && each.value === "dismissed");
  return banner([`Reviewers disagree: ${[...new Set(said)].join(", ")}. It ${verdict === "confirmed" ? "stays confirmed" : "is dismissed"}.`,
    canOverrule && el("button", { onclick: () => judge("dismissed", true) }, "Overrule")], "bad");
}

function select(find) {
  saveNote();
  [selected, selectedGroup] = [find, find && !originals.has(find.key) ? find.group : null];
  for (const keys of [arrived, contested]) keys.delete(find?.key);
  relist();
  const top = listed.indexOf(find) * ROW_PX;
  if (top >= 0) list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + 2 * ROW_PX - list.clientHeight));
  refresh();
  // On a phone the pictures are above the list and the map, and may be far off the screen.
  if (find && detail.getBoundingClientRect().top < 0) detail.scrollIntoView();
}

/** Selects a find that may be in another tab, or filtered out. */
function reveal(find) {
  if (!filters.passes(find)) filters.clear();
  if (!listed.includes(find)) tabs.firstChild.click();
  select(find);
}

function move(step) {
  select(listed[Math.max(0, Math.min(listed.length - 1, listed.indexOf(selected) + step))]);
}

/** Shows a change before the server has it. The server decides the order, so the find moves only after that. */
function edit(find, fields) {
  if (!originals.has(find.key)) originals.set(find.key, find);
  const edited = { ...find, ...fields };
  byKey.set(find.key, edited);
  state.finds = state.finds.map((each) => byKey.get(each.key));
  if (selected?.key === find.key) [selected, selectedGroup] = [edited, null];
  relist();
}

function judge(value, overrule = false) {
  saveNote();
  if (!selected || splitting()) return;
  const { key, keys, verdict, verdicts, open: wasOpen, disputed } = selected;
  const { change, result } = verdictOn(selected, value, overrule);
  const id = changes.add(change);
  mayUndo({ id, key, keys, was: { verdict, verdicts, open: wasOpen, disputed } });
  const after = listed.slice(listed.indexOf(selected) + 1);
  const next = wasOpen ? [...after, ...listed].find((find) => find.open && find.key !== key) : after[0];
  edit(selected, result(id));
  select(selected.disputed || overrule ? selected : next ?? selected);
}

/** From a split until its result has been on the screen for a moment, a click or a key was meant for the old find. */
const splitting = () => selected.splitting || performance.now() < splitSettled;

/** The track goes up for review by itself, so the verdicts that it had as a part of this find are replaced. */
function split(track) {
  if (splitting() || !selected.keys.includes(track.key)) return;
  const { key, keys, verdicts = [] } = selected;
  const id = changes.add({ keys: [track.key], split: keys.filter((other) => other !== track.key), replaces: ids(verdicts) });
  mayUndo({ id, key, keys, was: { splitting: false } });
  edit(selected, { splitting: true });
  refresh();
}

function mayUndo(step) {
  undoable.items = [...undoable.items, step].slice(-MOST_UNDOS);
}

function undo() {
  const last = undoable.items.at(-1);
  undoable.items = undoable.items.slice(0, -1);
  if (!last) return;
  changes.add({ keys: last.keys, undo: last.id });
  if (!current(last)) return refresh();
  edit(current(last), last.was);
  reveal(current(last));
}

function saveNote() {
  const { editing } = note;
  note.editing = null;
  if (!editing || note.value === editing.was) return;
  const id = changes.add({ keys: editing.find.keys, note: note.value, replaces: editing.replaces });
  edit(current(editing.find) ?? editing.find, { note: note.value, notes: [id] });
  refresh();
}

/** The clipboard never keeps another find's coordinates. */
function copyPosition() {
  if (selected?.geo) return detail.querySelector(".copy").click();
  if (!selected) return;
  copy(`${selected.name} has no position`);
  fill(notices, banner("This find has no position to copy."));
}

function showRun() {
  const unfolded = banners.querySelector("details")?.open;
  fill(banners, cautions(state), warnings(state));
  banners.querySelector("details")?.toggleAttribute("open", Boolean(unfolded));
  filters.offerFinds(state.finds);
  timeline.show(state, state.finds);
  map.show(state.finds);
}

/** Takes in the finds that have changed, and the order of them all. */
function receive({ finds = [], order = [...byKey.keys()] }) {
  const before = byKey;
  const known = new Map([...before, ...originals, ...finds.map((find) => [find.key, find])]);
  originals.clear();
  byKey = new Map(order.map((key) => [key, known.get(key)]));
  state.finds = [...byKey.values()];
  for (const find of finds) {
    const old = before.get(find.key);
    if (find.open && !old?.open) arrived.add(find.key);
    if (find.disputed && find.verdicts.some(isMine) && (!old?.disputed || old.verdict !== find.verdict)) contested.add(find.key);
  }
  if (selected?.splitting) splitSettled = performance.now() + JUDGE_AFTER_MS;
  selected = current(selected);
  for (const key of arrived) if (key === selected?.key || !byKey.get(key)?.open) arrived.delete(key);
  for (const key of contested) if (key === selected?.key || !byKey.get(key)?.disputed) contested.delete(key);
  if (!selected) return startList();
  relist();
  selectedGroup ??= selected.group;
}

async function update() {
  const [version, { versions }] = [changes.version, state];
  const news = await ask(`api/review?${new URLSearchParams(versions)}`);
  // The answer may be older than our last change, or than another answer.
  if (changes.unsaved.length || changes.version !== version || state.versions !== versions) return;
  if (news.summary.started !== DATA.summary.started) return location.reload();
  showTrouble();
  const changed = news.order || news.ground.shapes || news.ground.behind !== map.ground.behind || news.stretches || originals.size || news.running !== state.running;
  Object.assign(state, news, { finds: state.finds });
  map.ground.receive(news.ground);
  if (changed) receive(news), showRun(), refresh();
}

function showFailure(error) {
  if (!changes.unsaved.length) showTrouble(error.status ? error.message : "Can't reach foveate review. Is it still running?", error.status);
}

const KEYS = {
  c: () => judge("confirmed"), d: () => judge("dismissed"), u: undo, n: () => note.focus(), y: copyPosition,
  w: () => detail.querySelector(".facts .watch")?.click(),
  j: () => move(1), k: () => move(-1), arrowdown: () => move(1), arrowup: () => move(-1),
};
addEventListener("keydown", (event) => {
  const name = event.key.toLowerCase();
  if (event.target === note) return ["enter", "escape"].includes(name) && note.blur();
  if (event.target.matches("input, select") || document.querySelector("dialog")) return;
  // A key that is held down may move, but must not judge finds that nobody saw.
  if (!KEYS[name] || event.ctrlKey || event.metaKey || event.altKey || (event.repeat && "cdu".includes(name))) return;
  event.preventDefault();
  KEYS[name]();
});
addEventListener("beforeunload", (event) => (saveNote(), changes.unsaved.length && event.preventDefault()));
addEventListener("resize", drawRows);

document.body.append(
  masthead("review", progress, exportLinks(DATA.exports, "exports/")),
  el("main",
    el("aside.stack", tabs, el(".tools.row", filters.folded(), filters.orderNode), list),
    el("article.stack", banners, detail,
      el(".controls.stack", notices, trouble, el(".verdicts.row.wrap", confirmButton, dismissButton, undoButton, note)), map.node, timeline.node,
      el("p.quiet.shortcuts", el("kbd", "↑"), " ", el("kbd", "↓"), " move · ", el("kbd", "Y"), " copies the coordinates · ", el("kbd", "Enter"), " saves a note"))));
map.ground.receive(DATA.ground);
showRun();
startList();
poll(update, POLL_MS, showFailure);
