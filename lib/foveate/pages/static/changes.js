// A reviewer's verdicts, notes and splits on their way to the server.

const randomId = () => [...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36)).join("");

/** Who is reviewing: one browser. A cookie outlasts a restart on another port, which local storage does not. */
const REVIEWER = document.cookie.match(/(?:^|; )foveate-reviewer=(\w{1,64})/)?.[1] ?? randomId();
document.cookie = `foveate-reviewer=${REVIEWER}; max-age=31536000; path=/; samesite=strict`;

/** A tap this soon after the pictures changed was meant for the ones before. */
const JUDGE_AFTER_MS = 500;

const isMine = (remark) => remark.reviewer === REVIEWER;
const ids = (remarks) => remarks.map((remark) => remark.id);

/**
 * The `change` that judges a find, and a function from that change's id to the fields that the find then has.
 * A verdict replaces the reviewer's own. It replaces those of others only to `overrule` them.
 */
function verdictOn({ keys, frames, verdicts = [], open }, value, overrule = false) {
  const others = overrule ? [] : verdicts.filter((each) => !isMine(each));
  const stays = others.some((each) => each.value === "confirmed" && !each.overruled);
  const disputed = !open && others.some((each) => each.value !== value);
  return {
    change: { keys, frames, verdict: value, replaces: ids(verdicts.filter((each) => !others.includes(each))) },
    result: (id) => ({ verdict: stays ? "confirmed" : value, verdicts: [...others, { id, reviewer: REVIEWER, value }], open: false, disputed }),
  };
}

/** A list of this run's that outlasts the page. Its tabs share it. Where the browser keeps nothing, the page does. */
class KeptList {
  constructor(name) {
    Object.assign(this, { name: `foveate ${name} ${DATA.summary.started}`, own: [] });
  }

  get items() {
    try {
      return this.unkept ? this.own : JSON.parse(localStorage.getItem(this.name) ?? "[]");
    } catch {
      return this.own;
    }
  }

  set items(items) {
    this.own = items;
    try {
      if (items.length) localStorage.setItem(this.name, JSON.stringify(items));
      else localStorage.removeItem(this.name);
    } catch {
      this.unkept = true;
    }
  }
}

/** Sends changes in order, each until the server has it on disk. Those of a page that was closed are sent first. */
class Changes {
  kept = new KeptList("unsaved");
  unsaved = this.kept.items;
  /** Goes up whenever a change is made or saved, so that an answer which was asked for earlier can be told. */
  version = 0;

  /** `ontrouble` gets a sentence and the HTTP status, or nothing once the trouble is over. The sentence ends in `advice`. */
  constructor(onsaved, ontrouble, advice) {
    Object.assign(this, { onsaved, ontrouble, advice });
    if (this.unsaved.length) this.send();
  }

  /** Returns the change's id. */
  add(fields) {
    const id = randomId();
    this.version++;
    const change = { run: DATA.summary.started, id, reviewer: REVIEWER, ...fields };
    this.kept.items = [...this.kept.items, change];
    if (this.unsaved.push(change) === 1) this.send();
    return id;
  }

  drop() {
    const { id } = this.unsaved.shift();
    this.kept.items = this.kept.items.filter((change) => change.id !== id);
  }

  async send() {
    while (this.unsaved.length) {
      try {
        await ask("api/verdict", this.unsaved[0]);
        this.drop();
        this.ontrouble();
      } catch (error) {
        if (error.status === 400) {
          // It never will be taken, and must not hold up the rest.
          this.drop();
          alert(`A change was not saved: ${error.message}.`);
        } else {
          this.ontrouble(`Not saved yet (${error.message}). This page keeps trying: ${this.advice}.`, error.status);
          await sleep(1000);
        }
      }
    }
    this.version++;
    this.onsaved();
  }
}
