// The review: go through the finds, and confirm or dismiss each.

const POLL_MS = 1500;
const ROW_PX = 68;
const FILTERS = { all: "All", open: "To review", confirmed: "Confirmed", dismissed: "Dismissed" };

const state = { ...DATA };
const undoable = [];
const unsaved = [];
let [filter, listed, selected, changes] = ["all", [], null, 0];

const judged = (find) => ({ verdict: null, note: "", ...state.verdicts[find.keys[0]] });
const verdictOf = (find) => state.verdicts[find.keys[0]]?.verdict;
const passes = (find, name) => name === "all" || (verdictOf(find) ?? "open") === name;
/** A find can merge with another while the run goes on. */
const current = (old) => old && state.finds.find((find) => find.keys.includes(old.keys[0]));

const [rows, detail, progress] = [el("div"), el("div"), el("span.quiet.grow")];
const [banners, trouble] = [el(".banners.stack"), el(".banners.stack")];
const list = el(".list.panel", { role: "listbox", "aria-label": "Finds", onscroll: drawRows }, rows);
const filters = choice(FILTERS, filter, (name) => ((filter = name), refresh(), select(listed[0])));
const map = new GroundMap(select);
const note = el("input", { placeholder: "Note (N)", maxLength: DATA.longest_note, "aria-label": "Note", onblur: saveNote, oninput() {
  note.editing ??= { find: selected, was: judged(selected).note };
} });
const action = (selector, label, letter, onclick) => el(`button.${selector}`, { onclick }, label, " ", el("kbd", letter));
const confirmButton = action("good", "Confirm", "C", () => judge("confirmed"));
const dismissButton = action("bad", "Dismiss", "D", () => judge("dismissed"));
const undoButton = action("", "Undo", "U", undo);

/** Only the rows in sight exist, so the list opens as quickly with 10,000 finds as with ten. */
function drawRows() {
  const first = Math.floor(list.scrollTop / ROW_PX);
  const old = new Map([...rows.children].map((row) => [row.find, row]));
  rows.style.height = `${listed.length * ROW_PX}px`;
  fill(rows, listed.slice(first, first + Math.ceil(innerHeight / ROW_PX) + 1).map((find, n) => {
    const { verdict, note: words } = judged(find);
    const image = old.get(find)?.firstChild ?? picture(pictureUrl(find.picture), "");
    const mark = verdictPill(verdict) || (!find.confirmed && pill("sighting", "warn"));
    const row = item(image, findTitle(find), words || dots(shortly(find), find.cameras.join(", ")), mark);
    // Not a click: leaving the note redraws the rows before one would end.
    Object.assign(row, { find, role: "option", ariaSelected: find === selected, onmousedown: () => select(find) });
    row.classList.toggle("dismissed", verdict === "dismissed");
    row.classList.toggle("first-sighting", !find.confirmed && Boolean(listed[first + n - 1]?.confirmed));
    row.style.top = `${(first + n) * ROW_PX}px`;
    return row;
  }));
}

function refresh() {
  listed = state.finds.filter((find) => passes(find, filter));
  const totals = Object.fromEntries(Object.keys(FILTERS).map((name) => [name, state.finds.filter((find) => passes(find, name)).length]));
  for (const button of filters.children) fill(button, FILTERS[button.value], el("br"), el("b", count(totals[button.value])));
  progress.textContent = dots(DATA.name, `${count(totals.all - totals.open)} of ${count(totals.all)} reviewed`,
    state.running ? "the run is still going" : !state.summary.finished && "the run was cut off", unsaved.length > 0 && "saving…");
  for (const control of [confirmButton, dismissButton, note]) control.disabled = !selected;
  undoButton.disabled = !undoable.length;
  confirmButton.ariaPressed = selected && verdictOf(selected) === "confirmed";
  dismissButton.ariaPressed = selected && verdictOf(selected) === "dismissed";
  if (!note.editing) note.value = selected ? judged(selected).note : "";
  const shown = JSON.stringify(selected ?? null);
  if (shown !== detail.shown) fill(detail, selected ? findDetail(selected, !map.node.hidden) : el("p.empty.panel", "Nothing here."));
  [detail.shown, map.selected] = [shown, selected];
  map.draw();
  drawRows();
}

function select(find) {
  saveNote();
  selected = find;
  const top = listed.indexOf(find) * ROW_PX;
  if (top >= 0) list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + 2 * ROW_PX - list.clientHeight));
  refresh();
}

function move(step) {
  select(listed[Math.max(0, Math.min(listed.length - 1, listed.indexOf(selected) + step))]);
}

function judge(verdict) {
  if (!selected) return;
  const [find, was] = [selected, judged(selected).verdict];
  const next = listed[listed.indexOf(find) + 1];
  undoable.push({ find, verdict: was, was: verdict });
  change(find, "verdict", verdict, was);
  select(next ?? find);
}

function undo() {
  const last = undoable.pop();
  const find = current(last?.find);
  if (!find) return;
  change(find, "verdict", last.verdict, last.was);
  refresh();
  select(find);
}

function saveNote() {
  const { editing } = note;
  note.editing = null;
  if (editing && note.value !== editing.was) change(current(editing.find) ?? editing.find, "note", note.value, editing.was), refresh();
}

/** Shown at once, and sent in order until the server has it on disk. `was` lets it notice another reviewer. */
async function change(find, field, value, was) {
  state.verdicts[find.keys[0]] = { ...judged(find), [field]: value };
  changes++;
  if (unsaved.push({ run: DATA.summary.started, keys: find.keys, field, value, was }) > 1) return;
  while (unsaved.length) {
    try {
      const { overruled } = await ask("api/verdict", unsaved[0]);
      const kept = current(unsaved.shift());
      if (trouble.unsaved) fill(Object.assign(trouble, { unsaved: false }));
      if (!overruled) continue;
      const show = el("button", { onclick: () => (select(current(kept)), fill(trouble)) }, "Show it");
      fill(trouble, banner(["Another reviewer has just confirmed that find, so it stays confirmed. Dismiss it again to overrule them. ", show]));
    } catch (error) {
      fill(Object.assign(trouble, { unsaved: true }), banner(`Not saved yet (${error.message}). Keep this page open: it keeps trying.`, "bad"));
      await sleep(1000);
    }
  }
  changes++;
  refresh();
}

function showFinds() {
  const open = banners.querySelector("details")?.open;
  fill(banners, cautions(state), warnings(state));
  banners.querySelector("details")?.toggleAttribute("open", Boolean(open));
  map.show(state.ground, state.finds, verdictOf);
  selected = current(selected) ?? state.finds.find((find) => !verdictOf(find)) ?? state.finds[0];
}

async function update() {
  const before = changes;
  const news = await ask(`api/review?${new URLSearchParams(state.versions)}`);
  if (unsaved.length || changes !== before) return; // It was asked before the server had our last change.
  if (news.summary.started !== DATA.summary.started) return location.reload();
  if (trouble.unsaved) fill(Object.assign(trouble, { unsaved: false }));
  const changed = news.verdicts || news.ground || news.running !== state.running;
  Object.assign(state, news);
  if (changed) showFinds(), refresh();
}

const KEYS = {
  c: () => judge("confirmed"), d: () => judge("dismissed"), u: undo, n: () => note.focus(),
  y: () => detail.querySelector(".copy")?.click(), j: () => move(1), k: () => move(-1), arrowdown: () => move(1), arrowup: () => move(-1),
};
addEventListener("keydown", (event) => {
  const name = event.key.toLowerCase();
  if (event.target === note) return ["enter", "escape"].includes(name) && note.blur();
  // A key that is held down may move, but must not judge finds that nobody saw.
  if (!KEYS[name] || event.ctrlKey || event.metaKey || event.altKey || (event.repeat && "cdu".includes(name))) return;
  event.preventDefault();
  KEYS[name]();
});
addEventListener("beforeunload", (event) => (saveNote(), unsaved.length && event.preventDefault()));
addEventListener("resize", drawRows);

document.body.append(
  masthead("review", progress, el(".row.wrap", el("span.quiet", "Export"),
    DATA.exports.map((name) => el("a.button", { href: `exports/${name}`, download: name }, name)))),
  el("main",
    el("aside.stack", filters, list),
    el("article.stack", banners, detail, el(".verdicts.row.wrap", confirmButton, dismissButton, undoButton, note), trouble, map.node,
      el("p.quiet.shortcuts", el("kbd", "↑"), " ", el("kbd", "↓"), " move · ", el("kbd", "Y"), " copies the coordinates · ", el("kbd", "Enter"), " saves a note"))));
showFinds();
refresh();
select(selected);
poll(update, POLL_MS, () => fill(Object.assign(trouble, { unsaved: true }), banner("Can't reach foveate review. Is it still running?", "bad")));
