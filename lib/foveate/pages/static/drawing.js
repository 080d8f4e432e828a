// One camera, enlarged. Clicks on its picture draw a mask, a zone or a line, which is saved in the config.

const SHAPES = {
  mask: { noun: "mask", least: 3, hint: "Click the corners of what to ignore." },
  zones: { noun: "zone", least: 3, hint: "Click the corners of where to count." },
  lines: { noun: "line", least: 2, hint: "Click the two ends of the line, and any bends between them, in order." },
};

/** The alarm, the controls and the legend move from the page into the dialog while it is open. */
function enlarge(camera, { alarm, controls, legend }) {
  const drafts = Object.fromEntries(Object.keys(SHAPES).map((kind) => [kind, { kind, name: "", points: [] }]));
  const name = el("input", { placeholder: "Name", oninput: () => ((camera.draft.name = name.value), refresh()) });
  const undo = el("button", { type: "button", onclick: () => (camera.draft.points.pop(), refresh()) }, "Undo point");
  const [save, hint, result, existing] = [el("button.good", "Save"), el("span.quiet"), el(".banners.stack"), el(".row.wrap")];
  const form = el("form.row.wrap", { onsubmit: (event) => (event.preventDefault(), saveDraft()) }, name, undo, save, hint);
  const labels = { "": "Watch", mask: "Draw a mask", zones: "Draw a zone", lines: "Draw a line" };
  const tools = choice(labels, "", (kind) => ((camera.draft = drafts[kind]), refresh()));
  const places = [alarm, controls, legend, camera.node].map((node) => {
    const place = el("div", { style: { height: `${node.offsetHeight}px` } });
    node.replaceWith(place);
    return [place, node];
  });
  // Whatever changes size while someone draws is below the picture.
  const dialog = openDialog(camera.name, alarm, tools, camera.node, form, result, existing, controls, legend);
  dialog.mayClose = () => !Object.values(drafts).some((draft) => draft.points.length) || confirm("Discard what you have drawn?");

  function refresh() {
    const { draft, shapes } = camera;
    dialog.classList.toggle("drawing", Boolean(draft));
    form.hidden = existing.hidden = !draft;
    if (draft) {
      const { noun, least, hint: words } = SHAPES[draft.kind];
      Object.assign(name, { hidden: draft.kind === "mask", required: draft.kind !== "mask", ariaLabel: `Name of the ${noun}` });
      if (name.value !== draft.name) name.value = draft.name;
      [undo.disabled, save.disabled, hint.textContent] = [!draft.points.length, draft.points.length < least, words];
      refill(existing, [draft.kind, shapes], () => Object.entries(shapes[draft.kind]).map(([id, points]) => {
        const label = `${noun} ${draft.kind === "mask" ? Number(id) + 1 : id}`;
        const remove = () => confirm(`Remove ${label}?`) && send({ kind: draft.kind, name: id, points, remove: true });
        return el("button.wraps", { onclick: remove }, `Remove ${label}`);
      }));
    }
    camera.draw();
  }

  async function saveDraft() {
    const { draft, shapes } = camera;
    const typed = draft.name.trim();
    if (draft.kind !== "mask" && Object.hasOwn(shapes[draft.kind], typed) && !confirm(`Replace ${SHAPES[draft.kind].noun} ${typed}?`)) return;
    save.disabled = true;
    if (await send({ ...draft, name: typed })) Object.assign(draft, { name: "", points: [] });
    refresh();
  }

  /** The server checks it by the config's own rules. Returns whether it was taken. */
  async function send(drawing) {
    try {
      const { file, yaml } = await ask("api/drawing", { camera: camera.name, ...drawing });
      if (file) fill(result, banner(`Saved in ${file}. ${DATA.summary.live ? "The run takes it up within seconds." : "It applies from the next run."}`, "good"));
      else {
        fill(result, banner("This run has no config file to save it in. Save this whole text as site.yaml, and start again with it in place of the sources: foveate run site.yaml"),
          el(".panel.padded.row", el("pre.grow", yaml), copyButton(() => yaml)));
      }
      return true;
    } catch (error) {
      fill(result, banner(`Not saved: ${error.message}.`, "bad"));
      return false;
    } finally {
      result.scrollIntoView({ block: "nearest" });
    }
  }

  camera.canvas.onclick = ({ offsetX, offsetY, target }) => {
    if (!camera.draft || !camera.image) return;
    // The picture is centred in the canvas's box, and a click beside it lands on its edge.
    const scale = Math.min(target.clientWidth / target.width, target.clientHeight / target.height);
    const share = (offset, box, drawn) => +Math.min(1, Math.max(0, (offset - box / 2) / (drawn * scale) + 0.5)).toFixed(3);
    camera.draft.points.push([share(offsetX, target.clientWidth, target.width), share(offsetY, target.clientHeight, target.height)]);
    refresh();
  };
  camera.onshapes = refresh;
  dialog.addEventListener("close", () => {
    camera.draft = camera.onshapes = camera.canvas.onclick = null;
    for (const [place, node] of places) place.replaceWith(node);
    camera.opener.focus({ preventScroll: true });
    camera.draw();
  });
  refresh();
}
