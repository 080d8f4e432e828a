// The live page's map, and beside it the finds, which can be confirmed or dismissed there.

const MAP_POLL_MS = 1000;
const [FIRST_FINDS, MORE_FINDS] = [20, 100];

class LiveSearch {
  map = new GroundMap((find) => this.open(find));
  finds = new Map();
  versions = {};
  listed = FIRST_FINDS;

  constructor() {
    [this.title, this.list, this.links, this.trouble] = [el(".title.padded"), el(".found"), el("div"), el(".banners")];
    this.changes = new Changes(() => {}, (text) => refill(this.trouble, text, () => text && banner(text, "bad")), "keep it open until the run is back");
    this.node = el("section.search", { hidden: true }, el(".stack", this.trouble, this.map.node, this.links), el(".finds.panel", this.title, this.list));
    addEventListener("beforeunload", (event) => this.changes.unsaved.length && event.preventDefault());
  }

  /** It asks for nothing until a camera has a pose. */
  start() {
    this.polling ??= poll(() => this.update(), MAP_POLL_MS, () => this.lose());
  }

  async update() {
    const { finds = [], order, ground, ...news } = await ask(`api/map?${new URLSearchParams(this.versions)}`);
    Object.assign(this, news, { heardAt: Date.now() });
    const known = new Map([...this.finds, ...finds.map((find) => [find.key, withFolder(find, `out/${news.folder && `${news.folder}/`}`)])]);
    if (order) this.finds = new Map(order.map((key) => [key, known.get(key)]));
    this.map.ground.receive(ground);
    this.show(this.drones);
    if (ground.behind) await this.update();
  }

  /** With no answer, the drones' positions grow old. */
  lose() {
    if (this.heardAt) this.show(this.drones.map((drone) => ({ ...drone, age_s: drone.age_s + (Date.now() - this.heardAt) / 1000 })));
  }

  show(drones) {
    const finds = [...this.finds.values()];
    this.map.show(finds, drones);
    this.node.hidden = this.map.node.hidden;
    // Where only fixed cameras have a pose, their pictures matter more than the map.
    this.node.classList.toggle("aside", drones.length > 0 && drones.every((drone) => drone.fixed) && !this.map.ground.search);
    refill(this.links, this.exports, () => exportLinks(this.exports, "exports/"));
    const [{ confirmed = 0, unreviewed = 0, sighting = 0 }, all] = [this.groups, sum(Object.values(this.groups))];
    fill(this.title, el("h2", "Finds"), el("span.quiet", dots(`${count(confirmed)} confirmed`, `${count(unreviewed + sighting)} to review`,
      all > finds.length && `the best ${count(finds.length)} are shown`)));
    this.showList();
  }

  /** Rows wait while the pointer is over them, so that a click opens the one that it was aimed at. */
  showList(now = false) {
    if (!now && this.list.matches(":hover") && matchMedia("(hover: hover)").matches && this.list.querySelector(".item")) return;
    const finds = [...this.finds.values()];
    const row = (find) => Object.assign(item(picture(fileUrl(find.picture), ""), findTitle(find), dots(shortly(find), !find.geo && "no position"),
      el("span.pills", findPills(find), !find.verdict && find.group === "sighting" && pill("sighting", "warn")), "button"), { onclick: () => this.open(find) });
    refill(this.list, [finds.slice(0, this.listed), finds.length > this.listed], () => [finds.slice(0, this.listed).map(row), !finds.length && el("p.empty", "Nothing yet."),
      finds.length > this.listed && el("button.more", { onclick: () => ((this.listed += MORE_FINDS), this.showList(true)) }, "Show more")]);
  }

  /** Its pictures stay as they were when it was opened, and a verdict covers only those. */
  open(seen) {
    let find = seen;
    const [steps, said] = [[], el("span.grow.quiet", { role: "status" })];
    const button = (selector, label, act) => el(`button.${selector}`, { onclick() {
      if (performance.now() < openedAt + JUDGE_AFTER_MS) return;
      if (state.error) return fill(said, el("span.bad", "The run does not answer, so nothing was changed. If it has ended, use foveate review."));
      act();
      refresh();
    } }, label);
    const judge = (value) => {
      const { change, result } = verdictOn(find, value);
      const id = this.changes.add(change);
      steps.push({ id, was: find });
      find = { ...find, ...result(id) };
    };
    const undo = () => {
      const { id, was } = steps.pop();
      this.changes.add({ keys: was.keys, undo: id });
      find = was;
    };
    const [yes, no, back] = [button("good", "Confirm", () => judge("confirmed")), button("bad", "Dismiss", () => judge("dismissed")), button("", "Undo", undo)];
    const refresh = () => {
      [yes.ariaPressed, no.ariaPressed, back.disabled] = [find.verdict === "confirmed", find.verdict === "dismissed", !steps.length];
      fill(said, find.disputed ? "Reviewers disagree, so it stays confirmed." : find.verdict && `It is ${find.verdict}.`);
    };
    const openedAt = performance.now();
    refresh();
    openDialog(find.name, findDetail(find, { stretches: {}, recordings: {} }, true), el(".verdicts.row.wrap", yes, no, back, said), this.map.inset(find));
  }
}

/** The find with the addresses that its files have on the live page. */
function withFolder(find, folder) {
  const moved = (track) => ({ ...track, picture: track.picture && folder + track.picture, view: track.view && folder + track.view });
  return { ...moved(find), tracks: find.tracks?.map(moved), clips: find.clips?.map((path) => folder + path) };
}
