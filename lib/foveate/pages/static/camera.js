// One camera of the live page: its picture, a layer over it, and its looks and tracks.

const LAYERS = {
  saliency: { name: "Saliency", colour: [250, 204, 21], ends: ["plain", "stands out"] },
  evidence: { name: "Evidence", colour: [244, 63, 94], ends: ["none", "worth a look"] },
  age: { name: "Time since examined", colour: [139, 92, 246], ends: ["just now", "overdue"] },
};
const showing = { layer: "", tracks: true, looks: DATA.looks };

/** A picture is old after this long, or after two that should have come. */
const OLD_S = 3;
/** As a share of the window's, as in the style sheet. */
const PICTURE_HEIGHT = 0.62;
const reasonColour = (why) => DATA.reasons[why] ?? DATA.colours.other;
const bytes = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

/** Users name the keys, and one may be `constructor`. */
const entry = (places, name) => (Object.hasOwn(places, name) ? places[name] : undefined);
const total = (classes, direction) => sum(Object.values(classes ?? {}).map((directions) => directions[direction]));
const boxCorners = ([[x0, y0], [x1, y1]]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];

class Camera {
  constructor(name, onopen) {
    this.name = name;
    this.canvas = el("canvas", { width: 640, height: 360, role: "img", "aria-label": name });
    [this.header, this.footer, this.counts, this.cover, this.age] = [el("header.row"), el("footer.row.wrap"), el(".counts"), el("p"), el("span.age")];
    this.opener = el("button.bare", { "aria-label": `Enlarge ${name}`, onclick: () => onopen(this) });
    this.alert = el("span.alerted.clip");
    this.screen = el(".screen", this.canvas, this.cover, this.age, this.alert, this.opener);
    this.node = el("section.camera.panel", this.header, this.screen, this.counts, this.footer);
    this.shapes = { mask: [], ignore: [], zones: {}, lines: {}, directions: {}, rules: [] };
    new ResizeObserver(() => this.draw()).observe(this.screen);
    new IntersectionObserver((entries) => (this.onScreen = entries.at(-1).isIntersecting)).observe(this.screen);
  }

  /** What the server is told of a camera on the screen. */
  get view() {
    return { width: Math.round(this.screen.clientWidth * devicePixelRatio), after: this.preview?.number ?? 0 };
  }

  async receive(preview) {
    const madeAt = Date.now() - preview.age_s * 1000;
    const image = await createImageBitmap(new Blob([bytes(preview.jpeg)]));
    this.image?.close();
    Object.assign(this, { image, preview, madeAt });
    this.draw();
  }

  /** `fault` says why nothing that the run last told can be taken as true now. */
  describe({ status, share, downSince, fault, everyS }) {
    const { state } = (this.status = status);
    const ageS = this.image ? (Date.now() - this.madeAt) / 1000 : 0;
    const old = state !== "done" && ageS > Math.max(OLD_S, 2 * everyS + 1);
    const working = !fault && ["up", "done"].includes(state);
    const current = working && state === "up" && !old;
    const tracks = (current && this.preview?.objects.filter((object) => object.confirmed).length) || 0;
    const [word, tone] = fault ? ["not live", "bad"] : state === "up" && status.unusable ? [status.unusable, "warn"] : [state, old && state === "up" ? "warn" : STATE_TONES[state]];
    refill(this.header, [tracks, word, tone], () =>
      [el("h3.clip", { title: status.source }, this.name), el("span.quiet.grow.clip", tracks > 0 && `${tracks} in view`), pill(word, tone)]);
    const pace = DATA.summary.live ? `lag ${count(status.lag_s * 1000)} ms` : clock(status.time_s);
    const since = downSince && `${state} since ${timeOfDay(downSince * 1000)}`;
    fill(this.footer, working ? [
      !old && el(`span.${status.lag_s > 1 ? "warn" : ""}`, pace), status.dropped > 0 && el("span.warn", `${count(status.dropped)} dropped`),
      status.reason && el("span.warn", status.reason),
      el("span.grow", `longest wait ${span(status.oldest_unexamined_s)}`), el("span", `${percent(share)} of calls`), bar(share),
    ] : el("span.bad", (!fault && since) || "no news"));
    const counts = this.countsOf(working);
    refill(this.counts, counts, () => counts.map(([name, words]) => el("span", el("b", name), ` ${words}`)));
    const waiting = { connecting: "Connecting…", up: "Waiting for a picture…", done: "Finished" }[state];
    this.cover.textContent = fault || status.reason || waiting || state;
    this.cover.hidden = Boolean(this.image) && working;
    this.age.textContent = old ? `Picture is ${span(Math.round(ageS))} old` : "";
    this.node.classList.toggle("stale", old || !working);
  }

  /** What a line's `left` and `right` are called. */
  directionsOf(line) {
    return { left: "left", right: "right", ...entry(this.shapes.directions, line) };
  }

  /** For each zone and line, its name and its figures in words. */
  countsOf(working) {
    const { zones, counts, since } = this.status;
    const began = (kind, name) => (DATA.summary.live && entry(since[kind], name) ? ` since ${timeOfDay(since[kind][name])}` : "");
    const totals = (kind, name, directions) => Object.entries(directions).map(([way, word]) => `${count(total(entry(counts[kind], name), way))} ${word}`).join(", ") + began(kind, name);
    return [
      ...Object.keys(this.shapes.zones).map((name) =>
        [name, dots(working && `${count(sum(Object.values(entry(zones, name) ?? {})))} now`, totals("zones", name, { in: "in", out: "out" }))]),
      ...Object.keys(this.shapes.lines).map((name) => [name, totals("lines", name, this.directionsOf(name))]),
    ];
  }

  draw() {
    const { canvas, image, preview, draft } = this;
    const size = this.status?.size;
    if (!image || !size || !this.screen.clientWidth) return;
    const aspect = size[0] / size[1];
    const width = Math.round(Math.min(this.screen.clientWidth, innerHeight * PICTURE_HEIGHT * aspect) * devicePixelRatio);
    [canvas.width, canvas.height] = [width, Math.round(width / aspect)];
    const pen = (this.pen = canvas.getContext("2d"));
    pen.drawImage(image, 0, 0, canvas.width, canvas.height);
    pen.font = `600 ${11 * devicePixelRatio}px system-ui, sans-serif`;
    if (preview.layer?.name === showing.layer) this.drawLayer(preview.layer, LAYERS[showing.layer].colour);
    const { mask, ignore, zones, lines } = this.shapes;
    mask.forEach((corners, n) => this.drawOutline(corners, "#94a3b8", "#000a", `mask ${n + 1}`));
    ignore.forEach((box, n) => this.drawOutline(boxCorners(box), "#94a3b8", "#0005", `ignored ${n + 1}`));
    for (const [name, corners] of Object.entries(zones)) this.drawOutline(corners, "#fff", "#fff2", name);
    for (const [name, points] of Object.entries(lines)) this.drawLine(points, "#fde047", name, this.directionsOf(name));
    for (const look of showing.looks ? preview.looks : []) this.drawBox(look.box, reasonColour(look.why), 1.25);
    for (const object of showing.tracks ? preview.objects : []) {
      // A label wider than its box would hide the neighbours.
      const room = ((object.box[2] - object.box[0]) * width) / size[0] / devicePixelRatio;
      const label = room > 50 ? `${object.class} ${object.id}` : room > 9 && `${object.id}`;
      if (object.confirmed) this.drawBox(object.box, DATA.colours.confirmed, 1.75, label);
      else if (object.score >= DATA.faintest_shown) this.drawBox(object.box, DATA.colours.tentative, 0.6);
    }
    if (!draft) return;
    if (draft.kind === "lines") this.drawLine(draft.points, "#38bdf8", "", { ...this.directionsOf(), ...draft.directions });
    else this.drawOutline(draft.kind === "ignore" && draft.points.length > 1 ? boxCorners(draft.points) : draft.points, "#38bdf8", "#38bdf844");
    pen.fillStyle = "#fff";
    for (const [x, y] of draft.points) pen.fillRect(x * canvas.width - 3, y * canvas.height - 3, 6, 6);
  }

  drawLayer({ shape: [rows, columns], values }, colour) {
    const { pen, canvas } = this;
    const pixels = new ImageData(columns, rows);
    bytes(values).forEach((value, index) => pixels.data.set([...colour, value * 0.68], index * 4));
    const small = new OffscreenCanvas(columns, rows);
    small.getContext("2d").putImageData(pixels, 0, 0);
    pen.fillStyle = "#0004";
    pen.fillRect(0, 0, canvas.width, canvas.height);
    pen.drawImage(small, 0, 0, canvas.width, canvas.height);
  }

  /** A box that ends past the frame's width lies across a 360° seam, and is drawn at both edges. */
  drawBox([x0, y0, x1, y1], colour, thickness, label) {
    const { pen, status: { size } } = this;
    const scale = this.canvas.width / size[0];
    for (const shift of x1 > size[0] + 1 ? [0, size[0]] : [0]) {
      const box = [x0 - shift, y0, x1 - x0, y1 - y0].map((value) => value * scale);
      Object.assign(pen, { strokeStyle: colour, lineWidth: thickness * devicePixelRatio });
      pen.strokeRect(...box);
      if (label) this.drawLabel(label, box[0] - 1, box[1], colour);
    }
  }

  drawOutline(corners, stroke, tint, label) {
    const { pen, canvas } = this;
    const points = corners.map(([x, y]) => [x * canvas.width, y * canvas.height]);
    Object.assign(pen, { strokeStyle: stroke, fillStyle: tint, lineWidth: devicePixelRatio });
    pen.beginPath();
    for (const point of points) pen.lineTo(...point);
    pen.closePath();
    pen.fill();
    pen.stroke();
    if (label) this.drawLabel(label, ...points[0], stroke);
  }

  /** An arrow over the line for each direction, with its name at its head. */
  drawLine(shares, colour, label, names) {
    const { pen, canvas } = this;
    const points = shares.map(([x, y]) => [x * canvas.width, y * canvas.height]);
    Object.assign(pen, { strokeStyle: colour, lineWidth: 2 * devicePixelRatio });
    pen.beginPath();
    for (const point of points) pen.lineTo(...point);
    pen.stroke();
    if (label) this.drawLabel(label, ...points[0], colour);
    if (points.length < 2) return;
    const [[x0, y0], [x1, y1]] = points;
    const [dx, dy] = [x1 - x0, y1 - y0].map((part) => (part * devicePixelRatio) / (Math.hypot(x1 - x0, y1 - y0) || 1));
    for (const [word, side] of [[names.left, 1], [names.right, -1]]) {
      const at = (across, along = 0) => [(x0 + x1) / 2 + side * (across * dy + (along - 9) * dx), (y0 + y1) / 2 + side * ((along - 9) * dy - across * dx)];
      pen.beginPath();
      for (const point of [at(-8), at(18), at(11, 5), at(18), at(11, -5)]) pen.lineTo(...point);
      pen.stroke();
      const half = pen.measureText(word).width / 2 / devicePixelRatio + 3;
      const [x, y] = at(22 + (Math.abs(dy) * half + Math.abs(dx) * 7) / devicePixelRatio);
      this.drawLabel(word, x - half * devicePixelRatio, y + 7 * devicePixelRatio, colour);
    }
  }

  drawLabel(text, left, bottom, colour) {
    const { pen } = this;
    const [width, height] = [pen.measureText(text).width + 6 * devicePixelRatio, 14 * devicePixelRatio];
    const [x, y] = [Math.max(0, Math.min(left, this.canvas.width - width)), Math.max(0, bottom - height)];
    pen.fillStyle = colour;
    pen.fillRect(x, y, width, height);
    pen.fillStyle = "#0c1118";
    pen.fillText(text, x + 3 * devicePixelRatio, y + height * 0.77);
  }
}
