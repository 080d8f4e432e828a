// The map of the live page, the review and the report: its plot, what a point of it is, the gaps, and the legend.

/** A find's own map begins with the ground this far around it. */
const INSET_REACH_M = 50;
const REMEDIES = {
  [NOT_FLOWN]: "No camera with a position had it in view.",
  "too high": "It was too far from the camera to show the subject. Fly lower or nearer.",
  blurred: "The picture was blurred. Fly more slowly, or check the focus.",
  "out of budget": "It was in view, but the detector had no time for it. Fly more slowly, or raise the budget.",
  dark: "The picture was too dark.",
  glare: "The picture was washed out to white.",
  covered: "The picture had no detail. Check the lens.",
  thermal: "It was seen only in thermal pictures, which the model does not know.",
  masked: "It was under the camera's mask.",
  hidden: "It lay behind a ridge. Fly over it.",
};

/** A plot with its buttons, and below it a line that gives the coordinates of any point. */
class MapView {
  constructor(ground, onpick) {
    Object.assign(this, { ground, onpick, plot: new Plot(ground, (pixel) => this.tap(pixel), (pixel) => this.hover(pixel)) });
    const button = (label, title, onclick) => el("button", { title, onclick }, label);
    const tools = el(".choice.zoom", button("+", "Zoom in", () => this.plot.zoom(2)), button("−", "Zoom out", () => this.plot.zoom(0.5)),
      button("Fit", "Show everything", () => this.plot.look(null)));
    [this.pointer, this.readout] = [el("span.pointer"), el(".readout.row.wrap", el("span.quiet", "Click or tap any point for its coordinates."))];
    this.node = el(".plotted", el(".plot", this.plot.canvas, tools, this.pointer), this.readout);
  }

  /** Marks a find's dot, and moves the map if that is out of sight. */
  mark(find) {
    const { plot } = this;
    const [at, isNew] = [find?.geo && this.ground.metres([find.geo.lon, find.geo.lat]), find?.key !== plot.chosen.find?.key];
    plot.chosen.find = find;
    if (isNew && at && plot.view && !plot.inSight(at)) plot.look({ ...plot.view, x: at[0], y: at[1] });
    plot.draw();
  }

  hover(pixel) {
    this.pointer.textContent = pixel ? dots(this.plot.findsAt(pixel)[0]?.name, coordinates(this.ground.degrees(this.plot.metres(pixel)))) : "";
  }

  /** Where dots lie on each other, each tap takes the next. */
  tap(pixel) {
    const { ground, plot } = this;
    const finds = plot.findsAt(pixel);
    const find = finds[(finds.findIndex((each) => each.key === plot.chosen.find?.key) + 1) % finds.length];
    if (find) return this.tell(find.geo, find.name), this.onpick?.(find);
    const isOn = (name) => ground.having(name).some((shape) => plot.isOn(shape[name], pixel));
    const piece = ground.pieces.find((each) => plot.isOn(each.path, pixel));
    const gap = piece && ground.gaps.find((each) => each.pieces.includes(piece.number));
    const words = piece ? dots(gap?.name, piece.cause) : isOn("examined") ? "examined" : isOn("missed") && "seen, but not examined";
    this.tell(ground.degrees(plot.metres(pixel)), dots(words, ground.search && !isOn("area") && "outside the search area"), gap);
  }

  tell(place, words, gap) {
    Object.assign(this.plot.chosen, { gap, point: this.ground.metres([place.lon, place.lat]) });
    fill(this.readout, el("code", coordinates(place)), copyButton(() => coordinates(place)), el("span.quiet.grow", dots(words, gap && REMEDIES[gap.cause])));
    this.plot.draw();
    this.ontell?.();
  }
}

class GroundMap {
  ground = new Ground();

  constructor(onpick) {
    this.view = Object.assign(new MapView(this.ground, onpick), { ontell: () => this.showGaps() });
    [this.head, this.gapList, this.legend] = [el(".progress.row.wrap"), el("ol.gap-list", { "aria-label": "Gaps" }), el("footer")];
    this.node = el(".map.panel", { hidden: true }, this.head, el(".beside", this.view.node, this.gapList), this.legend);
  }

  /** Call `ground.receive` first, if the ground has changed. */
  show(finds, drones) {
    const { ground, view: { plot } } = this;
    const was = plot.chosen.gap;
    ground.place(finds, drones);
    this.node.hidden = !ground.origin;
    // Gaps are numbered anew as they shrink, so the one that was chosen is followed by its place.
    const piece = was && ground.pieces.find((each) => plot.isOn(each.path, plot.pixel(plot.chosen.point)));
    if (was) plot.chosen.gap = ground.gaps.find((gap) => gap.pieces.includes(piece?.number));
    if (was && plot.chosen.gap?.name !== was.name) this.view.tell(ground.degrees(plot.chosen.point), dots(plot.chosen.gap?.name, piece?.cause), plot.chosen.gap);
    this.showHead();
    this.showGaps();
    this.showLegend();
    plot.draw();
  }

  /** A small map for a dialog, on which this find is marked. */
  inset(find) {
    if (!find.geo) return null;
    const view = new MapView(this.ground);
    const [[x, y], reach] = [this.ground.metres([find.geo.lon, find.geo.lat]), Math.max(INSET_REACH_M, find.geo.error_m)];
    view.plot.firstBounds = [x - reach, y - reach, x + reach, y + reach];
    for (const each of [view, this.view]) each.mark(find);
    return el(".map.inset.panel", view.node);
  }

  showHead() {
    const { search, behind } = this.ground;
    this.head.hidden = !search && !behind;
    if (behind) fill(this.head, el("span.quiet", "Adding up the examined ground…"));
    else if (search) {
      fill(this.head, el("b.share", examinedShare(search)), el("span", `of the search area (${hectares(search.area_m2)}) is examined`),
        el(".grow", bar(search.examined_share)), el("b", search.gap_count ? plural(search.gap_count, "gap") : "No gaps"));
    }
  }

  /** The rows stay the same nodes, so that news in the middle of a tap does not swallow it. */
  showGaps() {
    const { gapList: list, ground: { gaps, search } } = this;
    list.hidden = !gaps.length;
    const rows = gaps.map((gap, n) => {
      const row = list.rows?.[n] ?? el("li", el("button", { onclick: () => this.goTo(this.ground.gaps[n]) }));
      row.firstChild.ariaPressed = gap === this.view.plot.chosen.gap;
      refill(row.firstChild, { ...gap, pieces: null }, () => [el("b", gap.name), pill(gap.cause, gap.cause === NOT_FLOWN ? "unflown" : "warn"),
        el("b.size", hectares(gap.area_m2)), el("code.quiet", coordinates(gap))]);
      return row;
    });
    const rest = (search?.gap_count ?? 0) - gaps.length;
    list.rows = rows;
    refill(list, [rows.length, rest], () => [rows, rest > 0 && el("li.quiet.padded", `The exports also have the ${plural(rest, "smaller gap")}.`)]);
  }

  goTo(gap) {
    const { ground, view } = this;
    const corners = ground.pieces.filter((piece) => gap.pieces.includes(piece.number)).flatMap((piece) => cornersOf(piece.path.bounds));
    view.plot.look(view.plot.fitted(boundsOf(corners), 0.6));
    view.tell(gap, dots(gap.name, gap.cause), gap);
    view.node.scrollIntoView({ block: "nearest" });
  }

  showLegend() {
    const { ground } = this;
    const total = (name) => sum(ground.having("areas_m2").map((tile) => tile.areas_m2[name]));
    const cameras = [...new Set([...ground.having("line"), ...ground.drones].map((each) => each.camera))].sort();
    const mark = (kind, colour, text) => el(`span.key.${kind}`, el("i", { style: { color: colour } }), text);
    fill(this.legend, el(".row.wrap",
      total("examined") > 0 && key(GROUND_COLOURS.examined, `examined: ${hectares(total("examined"))}`),
      total("missed") > 0 && key(GROUND_COLOURS.missed, `seen, but not examined: ${hectares(total("missed"))}`),
      ground.search && [key(GROUND_COLOURS.unflown, NOT_FLOWN), mark("ring", css("text"), "search area")],
      mark("dot", FIND_COLOURS.open, "find"), mark("dot.ring", FIND_COLOURS.open, "sighting"),
      mark("dot", FIND_COLOURS.confirmed, "confirmed"), mark("dot", FIND_COLOURS.dismissed, "dismissed"),
      cameras.map((camera) => mark("line", ground.colour(camera), camera))), ground.trees && el("p", ground.trees));
  }
}

/** Links to the exports, by what they hold. */
function exportLinks(names, folder) {
  const link = (name) => el("a.button", { href: folder + name, download: name, "aria-label": name }, name.split(".").pop().replace("geojson", "GeoJSON").replace(/^[a-z]+$/, (kind) => kind.toUpperCase()));
  const group = (kind) => names.some((name) => name.startsWith(kind.toLowerCase())) &&
    el("span.row", el("span.quiet", kind), el("span.choice", names.filter((name) => name.startsWith(kind.toLowerCase())).map(link)));
  return el(".exports.row.wrap", ["Finds", "Gaps", "Ground"].map(group));
}
