// One camera of the live page: its picture, a layer over it, and its looks and tracks.

const LAYERS = {
  saliency: { name: "Saliency", colour: [250, 204, 21], ends: ["plain", "stands out"] },
  evidence: { name: "Evidence", colour: [244, 63, 94], ends: ["none", "worth a look"] },
  age: { name: "Time since examined", colour: [139, 92, 246], ends: ["just now", "overdue"] },
};
const showing = { layer: "", tracks: true, looks: true };

const reasonColour = (why) => DATA.reasons[why] ?? DATA.colours.other;
const bytes = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

class Camera {
  constructor(name) {
    this.name = name;
    this.canvas = el("canvas", { width: 640, height: 360, role: "img", "aria-label": name });
    [this.header, this.footer, this.cover] = [el("header.row"), el("footer.row"), el("p")];
    this.screen = el(".screen", this.canvas, this.cover);
    this.node = el("section.camera.panel", this.header, this.screen, this.footer);
    this.draft = [];
    new ResizeObserver(() => this.draw()).observe(this.screen);
  }

  async receive(preview) {
    const image = await createImageBitmap(new Blob([bytes(preview.jpeg)]));
    this.image?.close();
    [this.image, this.preview] = [image, preview];
    this.draw();
  }

  describe(status, share) {
    const tracks = this.preview?.objects.filter((object) => object.confirmed).length ?? 0;
    fill(this.header, el("h3.clip", { title: status.source }, this.name),
      el("span.quiet.grow.clip", tracks > 0 && `${tracks} in view`), pill(status.state, STATE_TONES[status.state]));
    const pace = DATA.summary.live ? `lag ${count(status.lag_s * 1000)} ms` : clock(status.time_s);
    fill(this.footer, el(`span.${status.lag_s > 1 ? "warn" : ""}`, pace),
      status.dropped > 0 && el("span.warn", `${count(status.dropped)} dropped`),
      el("span.grow.clip", { title: "The longest that any place has now gone unexamined" }, `oldest place ${span(status.oldest_unexamined_s)}`),
      el("span", `${percent(share)} of calls`), bar(share));
    const waiting = { connecting: "Connecting…", up: "Waiting for a picture…", done: "Finished" }[status.state];
    this.cover.textContent = status.reason ?? waiting ?? status.state;
    this.cover.hidden = Boolean(this.image) && ["up", "done"].includes(status.state);
  }

  draw() {
    const { canvas, image, preview, size } = this;
    if (!image || !size) return;
    const aspect = size[0] / size[1];
    const width = Math.round(Math.min(this.screen.clientWidth, innerHeight * 0.68 * aspect) * devicePixelRatio);
    [canvas.width, canvas.height] = [width, Math.round(width / aspect)];
    const pen = (this.pen = canvas.getContext("2d"));
    pen.drawImage(image, 0, 0, canvas.width, canvas.height);
    pen.font = `600 ${11 * devicePixelRatio}px system-ui, sans-serif`;
    if (preview.layer?.name === showing.layer) this.drawLayer(preview.layer, LAYERS[showing.layer].colour);
    const { mask, zones } = DATA.outlines[this.name];
    for (const corners of mask) this.drawOutline(corners, "#94a3b8", "#000a", "masked");
    for (const [name, corners] of Object.entries(zones)) this.drawOutline(corners, "#fff", "#fff2", name);
    for (const look of showing.looks ? preview.looks : []) this.drawBox(look.box, reasonColour(look.why), 1.25);
    for (const object of showing.tracks ? preview.objects : []) {
      // A label wider than its box would hide the neighbours.
      const room = ((object.box[2] - object.box[0]) * width) / size[0] / devicePixelRatio;
      const label = room > 50 ? `${object.class} ${object.id}` : room > 9 && `${object.id}`;
      if (object.confirmed) this.drawBox(object.box, DATA.colours.confirmed, 1.75, label);
      else this.drawBox(object.box, DATA.colours.weak, 0.6);
    }
    this.drawOutline(this.draft, "#38bdf8", "#38bdf844");
    pen.fillStyle = "#fff";
    for (const [x, y] of this.draft) pen.fillRect(x * canvas.width - 3, y * canvas.height - 3, 6, 6);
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
    const { pen, size } = this;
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
