// Draws a `Ground` on a canvas that can be dragged, pinched and zoomed. It has no base map, so it works offline.

const GROUND_COLOURS = { examined: "#22c55e55", missed: "#f59e0bbb", unflown: "#c026d359", gap: "#a21caf", seenGap: "#a95a08" };
const FIND_COLOURS = { open: "#ef4444", confirmed: "#16a34a", dismissed: "#94a3b8" };
/** In pixels a metre. */
const [LEAST_SCALE, MOST_SCALE] = [1e-4, 60];
/** A pointer that has moved less than the first was tapped. A tap within the second of a mark is on it. */
const [TAP_PX, REACH_PX] = [8, 16];
const [LEAST_SPAN_M, GRID_PX, SCALE_BAR_PX] = [50, 260, 120];
/** Only so many of the best finds in sight get a name, where there is room for it. */
const MOST_NAMES = 200;
/** The largest gaps are always named, and the others once they cover this many pixels. */
const [FIRST_GAPS, NAMED_GAP_PX2] = [3, 150];
/** A drone whose position is older than this is drawn grey. */
const STALE_POSE_S = 5;

const isStale = (drone) => !drone.fixed && drone.age_s >= STALE_POSE_S;

/** The largest of 1, 2, 5, 10, 20... that is no more than this. */
function roundStep(most) {
  const decade = 10 ** Math.floor(Math.log10(most));
  return decade * ([5, 2].find((step) => step * decade <= most) ?? 1);
}

class Plot {
  /** The find, the gap and the point that are marked. */
  chosen = {};

  /** `ontap` and `onhover` get a pixel. */
  constructor(ground, ontap, onhover) {
    this.ground = ground;
    this.canvas = el("canvas", { role: "img", tabIndex: -1, "aria-label": "Map of the flights, the examined ground, its gaps and the finds" });
    this.followPointers(ontap, onhover);
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  followPointers(ontap, onhover) {
    const [{ canvas }, down] = [this, new Map()];
    let travelled = 0;
    const pixelOf = ({ clientX, clientY }) => [clientX - canvas.getBoundingClientRect().left, clientY - canvas.getBoundingClientRect().top];
    const grip = () => {
      const [a, b = a] = down.values();
      return { at: [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2], apart: Math.hypot(a[0] - b[0], a[1] - b[1]) || 1 };
    };
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      travelled = down.size ? Infinity : 0;
      down.set(event.pointerId, pixelOf(event));
    };
    canvas.onpointermove = (event) => {
      if (!down.has(event.pointerId)) return this.shown && onhover(pixelOf(event));
      const before = grip();
      down.set(event.pointerId, pixelOf(event));
      const after = grip();
      travelled += Math.hypot(after.at[0] - before.at[0], after.at[1] - before.at[1]);
      if (travelled >= TAP_PX) this.zoom(after.apart / before.apart, before.at, after.at);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => down.delete(event.pointerId);
    canvas.onpointerleave = () => onhover();
    canvas.onclick = (event) => travelled < TAP_PX && this.shown && ontap(pixelOf(event));
    // Until the map is clicked, the wheel scrolls the page. A touchpad's pinch comes with the Ctrl key.
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && document.activeElement !== canvas) return;
      event.preventDefault();
      this.zoom(2 ** Math.max(-0.5, Math.min(0.5, -event.deltaY / (event.ctrlKey ? 60 : 240))), pixelOf(event));
    }, { passive: false });
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  pixel([x, y]) {
    const { shown } = this;
    return [shown.width / 2 + (x - shown.x) * shown.scale, shown.height / 2 + (y - shown.y) * shown.scale];
  }

  metres([across, down]) {
    const { shown } = this;
    return [shown.x + (across - shown.width / 2) / shown.scale, shown.y + (down - shown.height / 2) / shown.scale];
  }

  inSight(at) {
    const [x, y] = this.pixel(at);
    return x >= 0 && y >= 0 && x <= this.shown.width && y <= this.shown.height;
  }

  /** The place that is at the pixel `from` comes to be at `to`. */
  zoom(factor, from = this.size.map((side) => side / 2), to = from) {
    if (!this.shown) return;
    const [[x, y], { width, height }] = [this.metres(from), this.shown];
    const scale = Math.max(LEAST_SCALE, Math.min(MOST_SCALE, this.shown.scale * factor));
    this.look({ x: x - (to[0] - width / 2) / scale, y: y - (to[1] - height / 2) / scale, scale });
  }

  /** With no view, it shows everything, and goes on doing so. */
  look(view) {
    [this.view, this.firstBounds] = [view, null];
    if (view) this.shown = { ...this.shown, ...view };
    this.draw();
  }

  fitted([x0, y0, x1, y1], share = 0.84) {
    const [width, height] = this.size;
    return { x: (x0 + x1) / 2, y: (y0 + y1) / 2, scale: share * Math.min(width / Math.max(x1 - x0, LEAST_SPAN_M), height / Math.max(y1 - y0, LEAST_SPAN_M)) };
  }

  /** The finds whose dots are within reach of a pixel, nearest first. */
  findsAt(pixel) {
    const away = (dot) => Math.hypot(...this.pixel(dot.at).map((value, axis) => value - pixel[axis]));
    return this.ground.dots.filter((dot) => away(dot) < REACH_PX).sort((a, b) => away(a) - away(b)).map((dot) => dot.find);
  }

  /** Whether a pixel is on a path of the ground. The pen is not scaled between two paintings. */
  isOn(path, pixel) {
    return this.canvas.getContext("2d").isPointInPath(path, ...this.metres(pixel), "evenodd");
  }

  draw() {
    cancelAnimationFrame(this.request);
    this.request = requestAnimationFrame(() => this.paint());
  }

  paint() {
    const [{ canvas, ground }, [width, height]] = [this, this.size];
    if (!width || !ground.origin) return;
    const { x, y, scale } = (this.shown = { ...(this.view ?? this.fitted(this.firstBounds ?? ground.bounds)), width, height });
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    Object.assign(pen, { lineJoin: "round", lineCap: "round", font: "12px system-ui, sans-serif", textBaseline: "middle" });
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.save();
    pen.transform(scale, 0, 0, scale, width / 2 - x * scale, height / 2 - y * scale);
    this.paintGround(pen, 1 / scale);
    pen.restore();
    this.names = [];
    this.paintFrame(pen);
    this.paintMarks(pen);
    pen.resetTransform();
  }

  /** In metres, of which `px` make a pixel. */
  paintGround(pen, px) {
    const { ground, chosen } = this;
    // As one path, or the seams between tiles would show.
    const shade = (paths, colour) => {
      const whole = new Path2D();
      for (const path of paths) whole.addPath(path);
      pen.fillStyle = colour;
      pen.fill(whole, "evenodd");
    };
    const trace = (path, colour, widthPx) => Object.assign(pen, { strokeStyle: colour, lineWidth: widthPx * px }).stroke(path);
    const piecesOf = (test) => ground.pieces.filter(test).map((piece) => piece.path);
    for (const name of ["examined", "missed"]) shade(ground.having(name).map((tile) => tile[name]), GROUND_COLOURS[name]);
    shade(piecesOf((piece) => piece.cause === NOT_FLOWN), GROUND_COLOURS.unflown);
    shade(piecesOf((piece) => chosen.gap?.pieces.includes(piece.number)), `${GROUND_COLOURS.gap}99`);
    for (const { area } of ground.having("area")) trace(area, css("text"), 2);
    for (const { line, camera } of ground.having("line")) trace(line, `${ground.colour(camera)}b0`, 1.5);
    for (const drone of ground.drones.filter((each) => !isStale(each))) {
      shade([drone.view], `${ground.colour(drone.camera)}40`);
      trace(drone.view, ground.colour(drone.camera), 2);
    }
  }

  /** Lines of latitude and longitude, the scale and north. */
  paintFrame(pen) {
    const [{ ground }, { width, height, scale }] = [this, this.shown];
    const corner = ground.degrees(this.metres([0, height]));
    const lines = (start, perDegree, lengthPx, paint) => {
      const step = roundStep(GRID_PX / perDegree);
      for (let at = Math.ceil(start / step) * step; (at - start) * perDegree < lengthPx; at += step) {
        paint((at - start) * perDegree, `${signedDegrees(at).toFixed(Math.max(0, -Math.floor(Math.log10(step) + 1e-9)))}°`);
      }
    };
    const rule = (...rect) => Object.assign(pen, { fillStyle: "#8884" }).fillRect(...rect);
    const length = roundStep(SCALE_BAR_PX / scale);
    Object.assign(pen, { fillStyle: css("text") }).fillRect(10, height - 26, length * scale, 2);
    this.name(pen, length < 1000 ? `${length} m` : `${length / 1000} km`, [10, height - 36]);
    this.name(pen, "↑ N", [width - 34, height - 36]);
    lines(corner.lon, ground.origin.east * scale, width, (x, text) => (rule(x, 0, 1, height), this.name(pen, text, [x + 3, height - 9], css("quiet"))));
    lines(corner.lat, METRES_PER_DEGREE * scale, height, (y, text) => (rule(0, height - y, width, 1), this.name(pen, text, [3, height - y - 8], css("quiet"))));
  }

  /** The marks come after their names, so that no name hides a find. */
  paintMarks(pen) {
    const { ground, chosen } = this;
    const disc = (at, radius, fillStyle, strokeStyle, lineWidth = 1.5) => {
      Object.assign(pen, { fillStyle, strokeStyle, lineWidth }).beginPath();
      pen.arc(...this.pixel(at), radius, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    };
    const inSight = ground.dots.filter((dot) => this.inSight(dot.at));
    const own = inSight.find((dot) => dot.find.key === chosen.find?.key);
    for (const { points, camera } of ground.having("begins_flight")) {
      Object.assign(pen, { fillStyle: ground.colour(camera) }).fillRect(...this.pixel(ground.metres(points[0])).map((value) => value - 3), 6, 6);
    }
    if (own) disc(own.at, own.find.geo.error_m * this.shown.scale, `${css("accent")}22`, css("accent"), 1);
    this.paintNames(pen, own, inSight.slice(0, MOST_NAMES).filter((dot) => dot !== own));
    for (const drone of ground.drones) {
      const diamond = new Path2D(`M${this.pixel(drone.at).join(" ")}m-9 0l9 -9l9 9l-9 9z`);
      Object.assign(pen, { fillStyle: isStale(drone) ? css("quiet") : ground.colour(drone.camera), strokeStyle: "#fff", lineWidth: 1.5 }).fill(diamond);
      pen.stroke(diamond);
    }
    for (const { find, at } of [...inSight.toReversed(), ...(own ? [own] : [])]) {
      const colour = FIND_COLOURS[find.verdict ?? "open"];
      if (find.group === "sighting") disc(at, 3.5, css("panel"), colour);
      else disc(at, 5.5, colour, "#fff");
    }
    if (own) disc(own.at, 11, "transparent", css("text"), 2.5);
    if (chosen.point) Object.assign(pen, { strokeStyle: css("text"), lineWidth: 1.5 }).stroke(new Path2D(`M${this.pixel(chosen.point).join(" ")}m-9 0h18m-9 -9v18`));
  }

  /** The most important first, since a name is left out where there is no room for it. */
  paintNames(pen, own, others) {
    const { ground, chosen } = this;
    const beside = (at, text, awayPx, colour, always) => {
      const [[x, y], { width }] = [this.pixel(at), pen.measureText(text)];
      const places = [[x + awayPx, y], [x - awayPx - width, y], [x - width / 2, y - awayPx - 6], [x - width / 2, y + awayPx + 6]]
        .filter(([left]) => left >= 0 && left + width <= this.shown.width);
      if (!places.some((place) => this.name(pen, text, place, colour)) && always && places[0]) this.name(pen, text, places[0], colour, true);
    };
    const nameGap = (gap) => {
      const [x, y] = this.pixel(ground.metres([gap.lon, gap.lat]));
      const place = [x - pen.measureText(gap.name).width / 2, gap === chosen.gap ? y - 20 : y];
      this.name(pen, gap.name, place, "#fff", gap === chosen.gap, gap.cause === NOT_FLOWN ? GROUND_COLOURS.gap : GROUND_COLOURS.seenGap);
    };
    if (own) beside(own.at, own.find.name, 16, css("text"), true);
    ground.gaps.filter((gap, n) => n < FIRST_GAPS || gap === chosen.gap).forEach(nameGap);
    for (const drone of ground.drones) beside(drone.at, dots(drone.camera, isStale(drone) && `${span(drone.age_s)} ago`), 13, css("text"), true);
    for (const { at, find } of others) if (isFound(find)) beside(at, find.name, 9);
    ground.gaps.filter((gap, n) => n >= FIRST_GAPS && gap !== chosen.gap && gap.area_m2 * this.shown.scale ** 2 >= NAMED_GAP_PX2).forEach(nameGap);
    for (const { at, find } of others) if (!isFound(find)) beside(at, find.name, 8, css("quiet"));
  }

  /** Writes a text to the right of a pixel, unless it would cover an earlier one. Returns whether it did. */
  name(pen, text, [x, y], colour = css("text"), always = false, plate = null) {
    const box = [x - 3, y - 8, pen.measureText(text).width + 6, 16];
    if (!always && this.names.some((other) => [0, 1].every((axis) => box[axis] < other[axis] + other[axis + 2] && other[axis] < box[axis] + box[axis + 2]))) return false;
    this.names.push(Object.assign(box, { text }));
    Object.assign(pen, { fillStyle: plate, strokeStyle: css("well"), lineWidth: 3 });
    if (plate) pen.fillRect(...box);
    else pen.strokeText(text, x, y);
    Object.assign(pen, { fillStyle: colour }).fillText(text, x, y);
    return true;
  }
}
