// Clicks on an enlarged camera's picture draw a mask, a zone or a line, or pick an object to ignore.

const SHAPES = {
  mask: { noun: "mask", least: 3, hint: "Click the corners of where nothing is to be found." },
  zones: { noun: "zone", least: 3, named: true, hint: "Click the corners of where to count." },
  lines: { noun: "line", least: 2, named: true, hint: "Click the two ends of the line, and any bends between them, in order." },
  ignore: { noun: "ignored object", least: 2, hint: "Click a still object, such as a statue, or two corners of its box. Whoever walks past it is still seen." },
};

/** `save(path, body)` returns whether the change was taken. */
class Drawing {
  drafts = Object.fromEntries(Object.keys(SHAPES).map((kind) => [kind, { kind, name: "", points: [], directions: {} }]));

  constructor(camera, save) {
    Object.assign(this, { camera, send: (drawing) => save("api/drawing", { camera: camera.name, ...drawing }) });
    this.name = el("input", { placeholder: "Name", oninput: () => ((camera.draft.name = this.name.value), this.refresh()) });
    this.sides = ["left", "right"].map((side) => el("input", { size: 12, placeholder: `Call ${side}…`, ariaLabel: `Word for ${side}`, oninput: ({ target }) => {
      if (!(camera.draft.directions[side] = target.value.trim())) delete camera.draft.directions[side];
      camera.draw();
    } }));
    this.undo = el("button", { type: "button", onclick: () => (camera.draft.points.pop(), this.refresh()) }, "Undo point");
    [this.saveButton, this.hint, this.existing] = [el("button.good", "Save"), el("span.quiet"), el(".row.wrap")];
    const onsubmit = (event) => (event.preventDefault(), this.saveDraft());
    this.node = el(".stack", el("form.row.wrap", { onsubmit }, this.name, this.sides, this.undo, this.saveButton, this.hint), this.existing);
  }

  get isEditing() {
    return Object.values(this.drafts).some((draft) => draft.points.length);
  }

  refresh() {
    const { camera, name } = this;
    const { draft, shapes } = camera;
    const { noun, least, named, hint } = SHAPES[draft.kind];
    Object.assign(name, { hidden: !named, required: Boolean(named), ariaLabel: `Name of the ${noun}` });
    if (name.value !== draft.name) name.value = draft.name;
    ["left", "right"].forEach((side, n) => {
      this.sides[n].hidden = draft.kind !== "lines";
      if (this.sides[n].value.trim() !== (draft.directions[side] ?? "")) this.sides[n].value = draft.directions[side] ?? "";
    });
    [this.undo.disabled, this.saveButton.disabled, this.hint.textContent] = [!draft.points.length, this.saving || draft.points.length < least, hint];
    refill(this.existing, [draft.kind, shapes], () => Object.entries(shapes[draft.kind]).map(([id, points]) => {
      const label = `${noun} ${named ? id : Number(id) + 1}`;
      const remove = () => confirm(`Remove ${label}?`) && this.send({ kind: draft.kind, name: id, points, remove: true });
      const rename = () => (Object.assign(draft, { name: id, points: [...points], directions: { ...entry(shapes.directions, id) } }), this.refresh());
      return [draft.kind === "lines" && el("button.wraps", { onclick: rename }, `Change ${label}`), el("button.wraps", { onclick: remove }, `Remove ${label}`)];
    }).flat());
    camera.draw();
  }

  async saveDraft() {
    const { draft, shapes } = this.camera;
    const [{ noun, named }, name] = [SHAPES[draft.kind], draft.name.trim()];
    if (named && Object.hasOwn(shapes[draft.kind], name) && !confirm(`Replace ${noun} ${name}?`)) return;
    this.saving = this.saveButton.disabled = true;
    if (await this.send({ ...draft, name })) Object.assign(draft, { name: "", points: [], directions: {} });
    this.saving = false;
    if (this.camera.draft) this.refresh();
  }

  click({ offsetX, offsetY, target }) {
    const { draft, image } = this.camera;
    if (!draft || !image) return;
    // The picture is centred in the canvas's box, and a click beside it lands on its edge.
    const scale = Math.min(target.clientWidth / target.width, target.clientHeight / target.height);
    const share = (offset, box, drawn) => asShare((offset - box / 2) / (drawn * scale) + 0.5);
    const point = [share(offsetX, target.clientWidth, target.width), share(offsetY, target.clientHeight, target.height)];
    if (draft.kind === "ignore" && draft.points.length !== 1) draft.points = this.objectAt(point) ?? [point];
    else draft.points.push(point);
    this.refresh();
  }

  /** Two corners of the narrowest confirmed object at this point. */
  objectAt([x, y]) {
    const { preview, status: { size } } = this.camera;
    const boxes = preview.objects.filter((object) => object.confirmed).map(({ box }) => box.map((value, n) => asShare(value / size[n % 2])));
    const [box] = boxes.filter(([x0, y0, x1, y1]) => x0 <= x && x <= x1 && y0 <= y && y <= y1).sort((a, b) => a[2] - a[0] - (b[2] - b[0]));
    return box && [box.slice(0, 2), box.slice(2)];
  }
}

const asShare = (value) => +Math.min(1, Math.max(0, value)).toFixed(3);
