// What a map shows: the ground that the server has united, and the finds. Places are in metres east and south of the first.

const METRES_PER_DEGREE = 111195;
const PATH_COLOURS = ["#0284c7", "#0d9488", "#4f46e5", "#a16207", "#475569", "#65a30d"];
const NOT_FLOWN = "not flown";

const signedDegrees = (degrees) => ((((degrees + 180) % 360) + 360) % 360) - 180;
const hectares = (m2) => (m2 < 1e4 ? `${count(m2)} m²` : `${figure(m2 / 1e4)} ha`);
/** Rounded down, so that 100% means all of it. */
const examinedShare = ({ examined_share: share }) => `${Math.floor(share * 1000 + 1e-6) / 10}%`;
const boundsOf = (points) => points.reduce(([x0, y0, x1, y1], [x, y]) =>
  [Math.min(x0, x), Math.min(y0, y), Math.max(x1, x), Math.max(y1, y)], [Infinity, Infinity, -Infinity, -Infinity]);
const cornersOf = (bounds) => (bounds[0] <= bounds[2] ? [bounds.slice(0, 2), bounds.slice(2)] : []);

class Ground {
  /** By the server's keys: the search area, tiles of ground, and legs of flights. */
  shapes = new Map();
  dots = [];
  drones = [];
  colours = new Map();

  /** Takes the server's news of the ground, which hold only the shapes that have changed. */
  receive({ shapes, anew, behind, search, trees }) {
    if (anew) this.shapes.clear();
    this.behind = behind;
    if (!shapes) return;
    Object.assign(this, { search, trees });
    for (const [name, shape] of Object.entries(shapes)) {
      if (shape) this.shapes.set(name, this.traced(shape));
      else this.shapes.delete(name);
    }
  }

  /** `finds` are best first. */
  place(finds, drones = []) {
    this.dots = finds.filter((find) => find.geo).map((find) => ({ find, at: this.metres([find.geo.lon, find.geo.lat]) }));
    this.drones = drones.map((drone) => ({ ...drone, at: this.metres(drone.position), view: this.outline(drone.seen ? [drone.seen] : []) }));
  }

  /** They are not known until all the ground is added up. */
  get gaps() {
    return (!this.behind && this.search?.gaps) || [];
  }

  /** The shapes that have this field. */
  having(field) {
    return [...this.shapes.values()].filter((shape) => shape[field]);
  }

  get pieces() {
    return this.behind ? [] : this.having("pieces").flatMap((tile) => tile.pieces);
  }

  /** Of the search area and the finds, or of everything if none of an area is examined, as when it lies elsewhere. */
  get bounds() {
    const [area, all] = [this.having("area"), [...this.shapes.values()]];
    return boundsOf([...(this.search?.examined_share > 0 ? area : all).flatMap((shape) => cornersOf(shape.bounds)), ...[...this.dots, ...this.drones].map((each) => each.at)]);
  }

  colour(camera) {
    if (!this.colours.has(camera)) this.colours.set(camera, PATH_COLOURS[this.colours.size % PATH_COLOURS.length]);
    return this.colours.get(camera);
  }

  metres([lon, lat]) {
    this.origin ??= { lon, lat, east: METRES_PER_DEGREE * Math.cos((lat * Math.PI) / 180) };
    return [signedDegrees(lon - this.origin.lon) * this.origin.east, (this.origin.lat - lat) * METRES_PER_DEGREE];
  }

  degrees([x, y]) {
    return { lon: signedDegrees(this.origin.lon + x / this.origin.east), lat: this.origin.lat - y / METRES_PER_DEGREE };
  }

  /** Lines of [lon, lat] as a path for the canvas, with its `bounds`. */
  outline(lines) {
    const [path, all] = [new Path2D(), lines.map((line) => line.map((point) => this.metres(point)))];
    for (const line of all) line.forEach((point, n) => path[n ? "lineTo" : "moveTo"](...point));
    return Object.assign(path, { bounds: boundsOf(all.flat()) });
  }

  traced(shape) {
    const paths = Object.fromEntries(["area", "examined", "missed"].filter((name) => shape[name]).map((name) => [name, this.outline(shape[name])]));
    if (shape.points) paths.line = this.outline([shape.points]);
    const pieces = shape.pieces?.map(({ rings, ...piece }) => ({ ...piece, path: this.outline(rings) }));
    return { ...shape, ...paths, pieces, bounds: boundsOf(Object.values(paths).flatMap((path) => cornersOf(path.bounds))) };
  }
}
