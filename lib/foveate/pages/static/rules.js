// The rules of one camera: a list of them in words, and a form that saves one in the config.

const WEEK = { mon: "Mon", tue: "Tue", wed: "Wed", thu: "Thu", fri: "Fri", sat: "Sat", sun: "Sun" };
const FAULT_S = 60;

const isAboutCamera = (rule) => "down" in rule || "covered" in rule;

function ruleInWords(rule) {
  const faults = ["down", "covered"].filter((fault) => fault in rule).map((fault) => `${fault} for ${span(rule[fault])}`);
  const place = rule.line ? `crossing ${rule.line}${rule.direction ? ` (${rule.direction})` : ""}` : `in ${rule.zone ?? "view"}`;
  return dots(faults.length ? `The camera is ${faults.join(" or ")}` : `${rule.classes?.join(" or ") ?? "Anything"} ${place}`,
    rule.min_stay && `for ${span(rule.min_stay)}`, rule.moving && "moving", rule.hours, rule.days?.map((day) => WEEK[day]).join(", "),
    rule.pause && `pause of ${span(rule.pause)}`, rule.clip && "with a clip", rule.cameras ? rule.cameras.length > 1 && `on ${rule.cameras.join(", ")}` : "on every camera that fits");
}

/** `save(path, body)` returns whether the change was taken. */
class RuleList {
  constructor(camera, save) {
    Object.assign(this, { camera, save, rows: el(".rules"), editor: el("div") });
    this.add = el("div", el("button", { onclick: () => this.edit() }, "New rule"));
    this.node = el(".stack", this.rows, this.add, this.editor);
  }

  refresh() {
    const rules = this.camera.shapes.rules.filter((name) => Object.hasOwn(state.rules, name)).map((name) => [name, state.rules[name], desk.isArmed(name)]);
    const remove = (name) => confirm(`Remove the rule ${name}?`) && this.save("api/rule", { name, rule: null });
    refill(this.rows, rules, () => (rules.length ? rules.map(([name, rule, armed]) => el(".rule.panel.padded.row.wrap",
      el(".grow", el("b", name), " ", !armed && pill("disarmed", "warn"), el("p.quiet", ruleInWords(rule))), desk.switchOf(name),
      el("button", { "aria-label": `Change ${name}`, onclick: () => this.edit(name, rule) }, "Change"),
      el("button", { "aria-label": `Remove ${name}`, onclick: () => remove(name) }, "Remove"))) : el("p.quiet", "This camera has no rule, so it raises no alert.")));
  }

  get isEditing() {
    return this.add.hidden;
  }

  edit(name, rule = { cameras: [this.camera.name] }) {
    const close = () => (fill(this.editor), (this.add.hidden = false));
    const onsave = async (typed, made) => {
      if (!name && Object.hasOwn(state.rules, typed) && !confirm(`Replace the rule ${typed}?`)) return;
      if (await this.save("api/rule", { name: typed, rule: made })) close();
    };
    this.add.hidden = true;
    fill(this.editor, ruleForm(this.camera, name, rule, onsave, close)).scrollIntoView({ block: "nearest" });
  }
}

/** What the form has no field for, such as `riders`, stays as it is in the rule. */
function ruleForm(camera, name, rule, onsave, oncancel) {
  const { zones, lines, classes, timezone } = camera.shapes;
  const field = (label, input) => el("label", label, Object.assign(input, { ariaLabel: label }));
  const seconds = (value) => el("input", { type: "number", min: 0, step: "any", value: value ?? "" });
  const tick = (label, checked, value = "") => el("label.check", el("input", { type: "checkbox", checked: Boolean(checked), value }), label);
  const ticks = (legend, labels, chosen) => el("fieldset.row.wrap", el("legend", legend), Object.entries(labels).map(([value, label]) => tick(label, chosen?.includes(value), value)));
  const ticked = (node) => [...node.querySelectorAll(":checked")].map((box) => box.value);

  const title = el("input", { required: true, value: name ?? "", readOnly: Boolean(name) });
  const places = [["view", "Something is in view"], ...Object.keys(zones).map((zone) => [`zone:${zone}`, `Something is in ${zone}`]),
    ...Object.keys(lines).map((line) => [`line:${line}`, `Something crosses ${line}`]), ["camera", "The camera is down or covered"]];
  const place = el("select", { onchange: () => adapt() }, places.map(([value, text]) => new Option(text, value)));
  place.value = isAboutCamera(rule) ? "camera" : rule.zone ? `zone:${rule.zone}` : rule.line ? `line:${rule.line}` : "view";
  const direction = el("select");
  const [from, to] = (rule.hours ?? "-").split("-").map((value) => el("input", { type: "time", value, oninput: () => adapt() }));
  const [stay, pause] = [seconds(rule.min_stay), seconds(rule.pause)];
  const [down, covered] = [rule.down, rule.covered].map((value) => seconds(isAboutCamera(rule) ? value : FAULT_S));
  const kinds = ticks("Classes (none ticked: all)", Object.fromEntries([...classes, ...(rule.classes ?? [])].map((kind) => [kind, kind])), rule.classes);
  const days = ticks("Days on which it begins (none ticked: all)", WEEK, rule.days);
  const [moving, clipped, everywhere] = [tick("Only what has moved", rule.moving), tick("Keep a clip", rule.clip), tick("On every camera that fits", !rule.cameras)];
  const save = el("button.good", "Save rule");
  const form = el("form.rule-form.panel.padded.stack", { async onsubmit(event) {
    event.preventDefault();
    save.disabled = true;
    await onsave(title.value.trim(), read());
    save.disabled = false;
  } },
  el(".filters", field("Name of the rule", title), field("Alert when", place), field("Direction", direction), field("For at least (s)", stay),
    field("Down for (s)", down), field("Covered for (s)", covered)), kinds,
  el(".filters", field("On from", from), field("On until", to), field("Pause after an alert (s)", pause)),
  el("p.quiet", `Hours and days are in ${timezone ? `the camera's time zone, ${timezone}` : "the server's time zone"}.`), days,
  el(".row.wrap", moving, clipped, everywhere), el(".row", save, el("button", { type: "button", onclick: oncancel }, "Cancel")));

  function adapt() {
    const [kind, shape] = place.value.split(/:(.*)/s);
    const names = camera.directionsOf(shape);
    refill(direction, [place.value, names], () => [new Option("Both", ""), Object.entries(names).map(([side, word]) => {
      const kept = shape === rule.line && [side, word.toLowerCase()].includes(rule.direction?.toLowerCase());
      return new Option(word, kept ? rule.direction : side, false, kept);
    })]);
    direction.parentNode.hidden = kind !== "line";
    stay.parentNode.hidden = kind === "line" || kind === "camera";
    down.parentNode.hidden = covered.parentNode.hidden = kind !== "camera";
    kinds.hidden = moving.hidden = clipped.hidden = kind === "camera";
    from.required = to.required = Boolean(from.value || to.value);
    down.required = kind === "camera" && !covered.value;
  }

  function read() {
    const [kind, shape] = place.value.split(/:(.*)/s);
    const value = (input) => (!input.parentNode.hidden && input.value) || null;
    const on = (node) => (!node.hidden && ticked(node).length ? ticked(node) : null);
    const made = {
      ...rule, zone: kind === "zone" ? shape : null, line: kind === "line" ? shape : null, direction: value(direction), min_stay: value(stay), pause: value(pause),
      down: value(down), covered: value(covered), classes: on(kinds), days: on(days), hours: from.value ? `${from.value}-${to.value}` : null,
      moving: on(moving) && true, clip: on(clipped) && true, cameras: on(everywhere) ? null : (rule.cameras ?? [camera.name]),
    };
    return made.clip ? made : { ...made, clip_before: null, clip_after: null };
  }

  covered.oninput = adapt;
  adapt();
  return form;
}
