// Plays a find from its recording: cut by the review's server, or in the report from the recorder's own files.

const BEFORE_S = 4;
const AFTER_S = 3;
/** A piece that ends this near to the end of the stretch is its last. */
const NEAR_END_S = 0.5;

/** The stretches of the videos that hold a track's camera, in order. There are none for live cameras and photos. */
function footageOf(track, { stretches, recordings }) {
  const source = recordings[track.run]?.find((each) => each.camera === track.camera);
  const rows = source && !inPhoto(track) && Object.hasOwn(stretches, track.camera) ? stretches[track.camera] : [];
  return { source, rows: rows.filter((row) => row.run === track.run) };
}

const canWatch = (track, data) => footageOf(track, data).rows.length > 0;

class Player {
  /** It plays from a little before the track came until a little after it left, but not across a gap. */
  constructor(track, data) {
    Object.assign(this, { track, ...footageOf(track, data) });
    const [came, left] = inView(track, false);
    const [first, last] = joined(this.rows.map((row) => [row.from_s, row.to_s])).findLast(([from]) => from <= came + NEAR_END_S) ?? [came, left];
    [this.from, this.to] = [Math.max(first, came - BEFORE_S), Math.min(last, (track.left_s ?? Infinity) + AFTER_S)];
    [this.said, this.link, this.caption] = [el("span.quiet.grow", { role: "status" }), el("span"), el("figcaption")];
    this.video = el("video", { controls: true, muted: true, playsInline: true, ontimeupdate: () => this.showTime(), onended: () => this.goOn() });
    this.node = el("figure.clip-player.player", this.video, this.caption,
      el(".row.wrap", el("button", { onclick: () => this.play(this.from) }, "From the arrival"), this.said, this.link));
    this.play(this.from);
  }

  /** `zero` is the camera's time at the start of this source. */
  start(url, zero, at, onerror) {
    this.zero = zero;
    this.said.textContent = "";
    Object.assign(this.video, { src: url, onerror, onloadedmetadata: () => {
      this.video.currentTime = Math.max(0, at - zero);
      this.video.play().catch(() => {}); // A browser may want a click first.
    } });
  }

  get time() {
    return this.zero + this.video.currentTime;
  }

  showTime() {
    const { came_utc: utc, came_s: came } = this.track;
    this.caption.textContent = utc ? dayAndTimeOf(Date.parse(utc) + 1000 * (this.time - came)) : clock(Math.max(0, this.time - fileStart(this.track)));
  }

  fail(words) {
    this.video.hidden = this.caption.hidden = true;
    fill(this.said, banner(words));
  }
}

/** A page on disk can't cut anything, so it opens each file at the right place. */
class FilePlayer extends Player {
  play(at, tried = 0) {
    const row = (this.row = this.rows.findLast((each) => each.from_s <= at + NEAR_END_S) ?? this.rows[0]);
    const url = this.source.urls[tried] + (row.origin ? fileUrl(row.origin).slice(1) : "");
    const [name, into] = [row.origin ?? this.source.name, clock(Math.max(0, at - row.origin_start))];
    this.stopped = false;
    this.start(url, row.origin_start, at, () => (tried + 1 < this.source.urls.length ? this.play(at, tried + 1)
      : this.fail(`This browser can't play ${name}, or the file has moved. Open it at ${into} in a video player, or run foveate review on this folder.`)));
  }

  /** It pauses once where the visit is over. The rest of the file can still be played. */
  showTime() {
    super.showTime();
    if (this.time >= this.to && !this.stopped) (this.stopped = true), this.video.pause();
  }

  goOn() {
    const next = this.rows[this.rows.indexOf(this.row) + 1];
    if (next && next.from_s < this.to) this.play(next.from_s);
  }
}

/** The server copies pieces out of the recording. If the browser can't play those, it encodes them. */
class CutPlayer extends Player {
  async cut(at) {
    const { run, camera } = this.track;
    const response = await fetch(`watch?${new URLSearchParams({ run, camera, from: at, to: this.to, encode: Boolean(this.encode) })}`);
    if (!response.ok) throw new Error(await response.text());
    const [start, end] = response.headers.get("Foveate-Span").split(" ").map(Number);
    return { at, start, end, blob: await response.blob() };
  }

  async play(at, coming = this.cut(at)) {
    this.said.textContent = this.encode ? "Converting it for this browser…" : "Cutting it from the recording…";
    try {
      const { start, end, blob } = await (this.coming = coming);
      if (this.coming !== coming || !this.node.isConnected) return;
      URL.revokeObjectURL(this.url);
      this.url = URL.createObjectURL(blob);
      this.start(this.url, start, at, () => (this.encode ? this.fail("This browser can't play H.264.") : ((this.encode = true), this.play(at))));
      fill(this.link, el("a", { href: this.url, download: `${this.track.key.replaceAll("/", "-")}.mp4` }, "Download this clip"));
      this.next = end > at && end < this.to - NEAR_END_S && [end, this.cut(end)];
      if (this.next) this.next[1].catch(() => {}); // It is reported when its turn comes.
    } catch (error) {
      this.fail(`It can't be played: ${error.message}`);
    }
  }

  goOn() {
    if (this.next) this.play(...this.next);
  }
}

/** Opens a track's video over the page. */
function watch(track, data) {
  const player = new (data.served ? CutPlayer : FilePlayer)(track, data);
  const dialog = openDialog([el("b", `${track.class} ${track.key}`), " ", el("span.quiet", shortly(track))], player.node);
  dialog.addEventListener("close", () => URL.revokeObjectURL(player.url));
}
