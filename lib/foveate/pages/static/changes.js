// A reviewer's verdicts, notes and splits on their way to the server.

const randomId = () => [...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36)).join("");

/** Who is reviewing: one browser. A cookie outlasts a restart on another port, which local storage does not. */
const REVIEWER = document.cookie.match(/(?:^|; )foveate-reviewer=(\w{1,64})/)?.[1] ?? randomId();
document.cookie = `foveate-reviewer=${REVIEWER}; max-age=31536000; path=/; samesite=strict`;

/** Sends changes in order, each until the server has it on disk. */
class Changes {
  unsaved = [];
  /** Goes up whenever a change is made or saved, so that an answer which was asked for earlier can be told. */
  version = 0;

  /** `ontrouble` gets a sentence and the HTTP status, or nothing once the trouble is over. */
  constructor(onsaved, ontrouble) {
    Object.assign(this, { onsaved, ontrouble });
  }

  /** Returns the change's id. */
  add(fields) {
    const id = randomId();
    this.version++;
    if (this.unsaved.push({ run: DATA.summary.started, id, reviewer: REVIEWER, ...fields }) === 1) this.send();
    return id;
  }

  async send() {
    while (this.unsaved.length) {
      try {
        await ask("api/verdict", this.unsaved[0]);
        this.unsaved.shift();
        this.ontrouble();
      } catch (error) {
        if (error.status === 400) {
          // It never will be taken, and must not hold up the rest.
          this.unsaved.shift();
          alert(`A change was not saved: ${error.message}.`);
        } else {
          this.ontrouble(`Not saved yet (${error.message}). Keep this page open: it keeps trying.`, error.status);
          await sleep(1000);
        }
      }
    }
    this.version++;
    this.onsaved();
  }
}
