// The alerts that nobody has acknowledged yet, and the switches that arm and disarm.

const DESK_POLL_MS = 1000;
/** A press this soon after a new alert has moved the buttons was meant for another alert. */
const SETTLE_MS = 400;

class Desk {
  state = DATA.desk;
  node = el("section.desk", { "aria-label": "Alerts", "aria-live": "assertive" });
  siteSwitch = el("span");
  /** Goes up with each change, so that an answer which was asked for earlier can be told. */
  version = 0;

  constructor(onchange) {
    this.onchange = onchange;
    this.draw();
    this.follow();
  }

  /** Unlike the pictures, this goes on in a hidden tab, whose title shows the alerts. */
  async follow() {
    for (;;) {
      await sleep(DESK_POLL_MS);
      const { version } = this;
      const state = await ask("api/desk").catch(() => null); // The page's alarm tells of a run that can't be reached.
      if (state && version === this.version) this.take(state);
    }
  }

  take(state) {
    const newest = state.alerts[0]?.uid;
    if (newest && this.state.waiting && !this.state.alerts.some(({ uid }) => uid === newest)) this.movedAt = Date.now();
    this.state = state;
    this.draw();
    this.onchange();
  }

  async send(path, body) {
    this.version++;
    try {
      this.take(await ask(path, body));
    } catch (error) {
      alert(`That was not done: ${error.message}.`);
    }
    this.version++;
  }

  isArmed(rule = "") {
    return !Object.hasOwn(this.state.disarmed, rule);
  }

  /** The button that arms or disarms a rule, or without one the site. */
  switchOf(rule = "") {
    const armed = !this.isArmed(rule);
    const [verb, what] = [armed ? "Arm" : "Disarm", rule || "the site"];
    const onclick = () => (armed || rule || confirm("Disarm the site? No rule raises an alert until it is armed again.")) && this.send("api/switch", { rule, armed });
    return el("button", { onclick, "aria-label": `${verb} ${what}` }, rule ? verb : `${verb} ${what}`);
  }

  get title() {
    const { alerts: [latest], waiting } = this.state;
    return dots(latest && `(${count(waiting)}) Alert: ${latest.rule} at ${latest.camera}`, !this.isArmed() && "Disarmed");
  }

  draw() {
    const { alerts, waiting, disarmed } = this.state;
    const acknowledge = (label, { uid }, earlier) =>
      el("button", { onclick: () => Date.now() - (this.movedAt ?? 0) > SETTLE_MS && this.send("api/acknowledge", { uid, earlier }) }, label);
    const row = (event) => el(".waiting.row",
      Object.assign(item(event.picture && picture(fileUrl(event.picture), ""), [el("b", event.rule), ` at ${event.camera}`],
        dots(when(event), event.class, event.fault, event.zone, event.line, event.reason), null, "button"), { onclick: () => openEvent(event) }),
      acknowledge("Acknowledge", event, false));
    const off = Object.entries(disarmed).filter(([rule]) => !rule || Object.hasOwn(state.rules, rule));
    refill(this.siteSwitch, this.isArmed(), () => this.switchOf());
    refill(this.node, [alerts.map(({ uid }) => uid), waiting, off], () => [
      waiting > 1 && el(".row.bad", el("b.grow", `${count(waiting)} alerts`), acknowledge("Acknowledge all", alerts[0], true)),
      waiting > 0 && el(".alerts", alerts.map(row)),
      off.length > 0 && el("p.disarmed.warn", off.map(([rule, event]) => `${rule ? `The rule ${rule}` : "The site"} is disarmed since ${when(event)}.`).join(" "))]);
  }
}
