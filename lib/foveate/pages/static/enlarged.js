// One camera, enlarged, with the tools that change its shapes and rules and show its counts.

const TOOLS = { "": "Watch", rules: "Rules", counts: "Counts", mask: "Draw a mask", zones: "Draw a zone", lines: "Draw a line", ignore: "Ignore an object" };

/** The alarm, the alerts, the controls and the legend move from the page into the dialog while it is open. */
function enlarge(camera, { alarm, controls, legend }) {
  const [result, holder] = [el(".banners.stack"), el("div", { hidden: true })];
  const [drawing, rules, counts] = [new Drawing(camera, save), new RuleList(camera, save), new CountChart(camera)];
  let tool;
  const tools = choice(TOOLS, "", (chosen) => {
    camera.draft = drawing.drafts[chosen];
    tool = camera.draft ? drawing : { rules, counts }[chosen];
    fill(result);
    fill(holder, tool?.node).hidden = !tool;
    dialog.classList.toggle("drawing", Boolean(camera.draft));
    dialog.classList.toggle("reading", Boolean(tool) && !camera.draft);
    tool?.refresh();
    camera.draw();
  });
  tools.classList.add("toolbar");
  const places = [alarm, desk.node, controls, legend, camera.node].map((node) => {
    const place = el("div", { style: { height: `${node.offsetHeight}px` } });
    node.replaceWith(place);
    return [place, node];
  });
  // Whatever changes size while someone draws is below the picture.
  const dialog = openDialog(camera.name, alarm, tools, camera.node, holder, result, controls, legend, desk.node);
  dialog.mayClose = () => (!drawing.isEditing || confirm("Discard what you have drawn?")) && (!rules.isEditing || confirm("Discard this rule's form?"));

  /** The server checks a change by the config's own rules. Returns whether it was taken. */
  async function save(path, change) {
    try {
      const { file, yaml } = await ask(path, change);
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
      result.scrollIntoView({ block: "center" });
    }
  }

  camera.canvas.onclick = (event) => drawing.click(event);
  camera.onnews = () => tool?.refresh();
  dialog.addEventListener("close", () => {
    camera.draft = camera.onnews = camera.canvas.onclick = null;
    for (const [place, node] of places) place.replaceWith(node);
    camera.opener.focus({ preventScroll: true });
    camera.draw();
  });
}
