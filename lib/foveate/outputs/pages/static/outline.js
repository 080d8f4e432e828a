// One camera, enlarged. Clicks on its picture draw a mask or a zone, which is shown as YAML for the config.

function enlarge(camera) {
  let kind = "";
  const name = el("input", { value: "entrance", "aria-label": "Name of the zone", oninput: refresh });
  const yaml = el("pre.grow");
  const undo = el("button", { onclick: () => (camera.draft.pop(), refresh()) }, "Undo corner");
  const result = el(".panel.padded.row", yaml, copyButton(() => yaml.textContent));
  const hint = el("span.quiet");
  const tools = choice({ "": "Watch", mask: "Draw a mask", zone: "Draw a zone" }, kind, (chosen) => ((kind = chosen), refresh()));
  const place = el("div");
  camera.node.replaceWith(place);
  const dialog = openDialog(camera.name, el(".row.wrap", tools, name, undo, hint), camera.node, result);
  camera.header.hidden = true;

  function refresh() {
    if (!kind) camera.draft = [];
    dialog.classList.toggle("drawing", Boolean(kind));
    [name.hidden, undo.hidden, result.hidden] = [kind !== "zone", !kind, camera.draft.length < 3];
    hint.textContent = { mask: "Click the corners of what to ignore.", zone: "Click the corners of where to count." }[kind] ?? "";
    // JSON is YAML, and its quotes keep a name such as "no" or "a: b" a name.
    const corners = JSON.stringify(camera.draft).replaceAll(",", ", ");
    const setting = kind === "mask" ? `mask:\n      - ${corners}` : `zones:\n      ${JSON.stringify(name.value)}: ${corners}`;
    yaml.textContent = `cameras:\n  ${JSON.stringify(camera.name)}:\n    ${setting}\n`;
    camera.draw();
  }

  camera.canvas.onclick = ({ offsetX, offsetY, target }) => {
    if (!kind || !camera.image) return;
    // The picture is centred in the canvas's box, and a click beside it lands on its edge.
    const scale = Math.min(target.clientWidth / target.width, target.clientHeight / target.height);
    const share = (offset, box, drawn) => +Math.min(1, Math.max(0, (offset - box / 2) / (drawn * scale) + 0.5)).toFixed(3);
    camera.draft.push([share(offsetX, target.clientWidth, target.width), share(offsetY, target.clientHeight, target.height)]);
    refresh();
  };
  dialog.addEventListener("close", () => {
    [camera.draft, camera.header.hidden, camera.canvas.onclick] = [[], false, () => enlarge(camera)];
    place.replaceWith(camera.node);
  });
  refresh();
}
