// The plot of flight paths, examined ground and finds. It has no base map, so it works offline.

const METRES_PER_DEGREE = 111195;
const PATH_COLOURS = ["#0284c7", "#9333ea", "#0d9488", "#db2777", "#4f46e5", "#65a30d"];
const AREAS = { examined: ["#22c55e55", "examined"], missed: ["#f59e0bbb", "seen, but not examined"] };
const FIND_COLOURS = { open: "#ef4444", confirmed: "#16a34a", dismissed: "#94a3b8" };

class GroundMap {
  constructor(onpick) {
    this.canvas = el("canvas", { role: "img", "aria-label": "Map of paths, examined ground and finds" });
    this.legend = el(".row.wrap.padded");
    const button = (label, title, onclick) => el("button", { title, onclick }, label);
    const tools = el(".choice.zoom", button("+", "Zoom in", () => this.zoom(2)), button("−", "Zoom out", () => this.zoom(0.5)),
      button("Fit", "Show everything", () => ((this.view = null), this.draw())));
    this.node = el(".map.panel", { hidden: true }, this.canvas, tools, this.legend);
    let dragged = 0;
    this.canvas.onpointerdown = () => (dragged = 0);
    this.canvas.onpointermove = ({ buttons, movementX, movementY }) => {
      if (!buttons) return;
      dragged += Math.hypot(movementX, movementY);
      const { x, y, scale } = this.shown;
      this.view = { x: x - movementX / scale, y: y - movementY / scale, scale };
      this.draw();
    };
    this.canvas.onclick = ({ offsetX, offsetY }) => {
      const away = (dot) => Math.hypot(this.pixel(dot.at)[0] - offsetX, this.pixel(dot.at)[1] - offsetY);
      const [nearest] = this.dots.filter((dot) => away(dot) < 12).sort((a, b) => away(a) - away(b));
      if (nearest && dragged < 5) onpick(nearest.find);
    };
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  show(ground, finds) {
    const placed = finds.filter((find) => find.geo);
    const origin = Object.values(ground.paths)[0]?.[0] ?? (placed[0] && [placed[0].geo.lon, placed[0].geo.lat]);
    this.node.hidden = !origin;
    if (!origin) return;
    const [lon0, lat0] = (this.origin ??= origin);
    const east = METRES_PER_DEGREE * Math.cos((lat0 * Math.PI) / 180);
    const metres = ([lon, lat]) => [(((lon - lon0 + 540) % 360) - 180) * east, (lat0 - lat) * METRES_PER_DEGREE];
    this.dots = placed.map((find) => ({ find, at: metres([find.geo.lon, find.geo.lat]) })).reverse();
    this.paths = Object.entries(ground.paths).map(([camera, path], n) =>
      ({ camera, points: path.map(metres), colour: PATH_COLOURS[n % PATH_COLOURS.length] }));
    this.areas = ground.areas.map(({ properties, geometry }) =>
      ({ ...properties, rings: geometry.coordinates.flat().map((ring) => ring.map(metres)) }));
    const [xs, ys] = [0, 1].map((axis) =>
      [...this.paths.flatMap((path) => path.points), ...this.areas.flatMap((area) => area.rings.flat()), ...this.dots.map((dot) => dot.at)]
        .map((point) => point[axis]).sort((a, b) => a - b));
    this.bounds = [xs[0], ys[0], xs.at(-1), ys.at(-1)];
    const size = (m2) => (m2 < 1e4 ? `${count(m2)} m²` : `${figure(m2 / 1e4)} ha`);
    fill(this.legend, this.paths.map(({ colour, camera }) => key(colour, camera)),
      this.areas.map(({ name, area_m2: m2 }) => key(AREAS[name][0], `${AREAS[name][1]}: ${size(m2)}`)),
      key(FIND_COLOURS.open, "find (hollow: sighting)"), key(FIND_COLOURS.confirmed, "confirmed"), key(FIND_COLOURS.dismissed, "dismissed"));
    this.draw();
  }

  zoom(factor) {
    this.view = { ...this.shown, scale: this.shown.scale * factor };
    this.draw();
  }

  pixel([x, y]) {
    return [this.width / 2 + (x - this.shown.x) * this.shown.scale, this.height / 2 + (y - this.shown.y) * this.shown.scale];
  }

  draw() {
    cancelAnimationFrame(this.request);
    if (this.bounds) this.request = requestAnimationFrame(() => this.paint());
  }

  paint() {
    const { canvas, bounds: [x0, y0, x1, y1] } = this;
    const [width, height] = ([this.width, this.height] = [canvas.clientWidth, canvas.clientHeight]);
    if (!width) return;
    const fit = 0.88 * Math.min(width / Math.max(x1 - x0, 50), height / Math.max(y1 - y0, 50));
    const { scale } = (this.shown = this.view ?? { x: (x0 + x1) / 2, y: (y0 + y1) / 2, scale: fit });
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const circle = (at, radius) => (pen.beginPath(), pen.arc(...this.pixel(at), radius, 0, 2 * Math.PI));
    for (const { name, rings } of this.areas) {
      pen.beginPath();
      for (const ring of rings) ring.forEach((point, n) => pen[n ? "lineTo" : "moveTo"](...this.pixel(point)));
      pen.fillStyle = AREAS[name][0];
      pen.fill("evenodd");
    }
    for (const { points, colour } of this.paths) {
      Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: 2, lineJoin: "round" });
      pen.beginPath();
      for (const point of points) pen.lineTo(...this.pixel(point));
      pen.stroke();
      pen.fillRect(...this.pixel(points[0]).map((value) => value - 4), 8, 8);
    }
    for (const { find, at } of this.dots) {
      const colour = FIND_COLOURS[find.verdict ?? "open"];
      const solid = find.group !== "sighting";
      Object.assign(pen, { strokeStyle: solid ? "#fff" : colour, fillStyle: colour, lineWidth: 1.2 });
      circle(at, solid ? 4.5 : 3);
      if (solid) pen.fill();
      pen.stroke();
    }
    Object.assign(pen, { strokeStyle: css("text"), fillStyle: css("text"), lineWidth: 1.5, font: "12px system-ui, sans-serif" });
    const chosen = this.dots.find((dot) => dot.find.key === this.selected?.key);
    for (const radius of chosen ? [8, chosen.find.geo.error_m * scale] : []) circle(chosen.at, radius), pen.stroke();
    const decade = 10 ** Math.floor(Math.log10(140 / scale));
    const length = decade * [5, 2, 1].find((step) => step * decade * scale <= 140);
    pen.fillRect(14, height - 14, length * scale, 2);
    pen.fillText(length < 1000 ? `${length} m` : `${length / 1000} km`, 14, height - 20);
    pen.fillText("↑ N", 14, 22);
  }
}
