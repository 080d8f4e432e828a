// How a find is shown, in the report and in the review.

const VERDICT_TONES = { confirmed: "good", dismissed: "quiet" };

const coordinates = (geo) => `${geo.lat.toFixed(6)}, ${geo.lon.toFixed(6)}`;
const findTitle = (find) => [el("b", find.name), " ", el("span.quiet", percent(find.score))];
const verdictPill = (verdict) => verdict && pill(verdict, VERDICT_TONES[verdict]);
const findPills = (find) => [verdictPill(find.verdict), find.disputed && pill("disputed", "bad"), gainedTrack(find) && pill("new track", "warn")];
/** It was judged, and has since been seen again. */
const gainedTrack = (find) => find.open && Boolean(find.verdicts);
/** As in the exports: what the detector confirmed and nobody dismissed, and what a reviewer confirmed. */
const isFound = (find) => ["confirmed", "unreviewed"].includes(find.group);
const sightingsLeft = (number) => number > 0 && `${plural(number, "unconfirmed sighting")} to review`;
const inPhoto = (find) => find.origin_time_s === null;
/** Where a video player shows it. */
const playedAt = (find) => !inPhoto(find) && clock(find.origin_time_s ?? find.time_s);
/** When a track came and when it left, as Unix times if `dated`, and else in its camera's time. */
const inView = (track, dated) => (dated ? [track.came_utc, track.left_utc ?? track.came_utc].map(unixTime) : [track.came_s, track.left_s ?? track.came_s]);
/** The camera's time at the start of a track's own file, or 0 if it came in an earlier one. */
function fileStart({ time_s: time, origin_time_s: into, came_s: came }) {
  const start = time - (into ?? time);
  return came > start - 0.01 ? Math.min(start, came) : 0;
}
const cameAt = (track) => (track.came_utc ? timeOfDay(track.came_utc) : !inPhoto(track) && clock(track.came_s - fileStart(track)));
function leftAt(track) {
  const { came_utc: came, left_utc: left, left_s: seconds } = track;
  if (left) return (dayOf(left) === dayOf(came) ? timeOf : dayAndTimeOf)(left);
  return seconds !== undefined && clock(seconds - fileStart(track));
}
/** When it was in view, or without a date its place in its file. The folders are left out, for lack of room. */
function shortly(find) {
  const file = find.origin?.split("/").pop();
  if (file && !find.came_utc) return dots(file, playedAt(find));
  return dots([cameAt(find), !inPhoto(find) && leftAt(find)].filter(Boolean).join(" – "), inPhoto(find) && file);
}
const ORDERS = { best: "Best first", time: "By time" };
/** Those without a date come last, by camera. */
const byTime = (a, b) => Boolean(b.came_utc) - Boolean(a.came_utc) || (a.came_utc ? unixTime(a.came_utc) - unixTime(b.came_utc) : a.camera.localeCompare(b.camera) || a.came_s - b.came_s);

/** The filters of a list of finds, and its order. */
class FindFilters extends Filters {
  order = "best";

  constructor({ finds, summary, stretches }, onchange) {
    super(summary.live || finds.some((find) => find.came_utc) || Object.values(stretches).some((rows) => rows.some((row) => row.from_utc)), onchange);
    this.orderNode = choice(ORDERS, this.order, (order) => ((this.order = order), onchange()));
    this.offerFinds(finds);
  }

  /** The finds that pass, in the chosen order. In either, what was found comes before the rest. */
  apply(finds) {
    const passing = finds.filter((find) => this.passes(find));
    return this.order === "time" ? passing.sort((a, b) => isFound(b) - isFound(a) || byTime(a, b)) : passing;
  }

  /** A filter by the time of day can't tell whether these pass. */
  undated(finds) {
    const number = this.byDate && (this.chosen.from ?? this.chosen.to) ? finds.filter((find) => !find.came_utc).length : 0;
    return number > 0 && banner(`The time filter leaves out ${plural(number, "find")} from footage without a date.`);
  }

  offerFinds(finds) {
    this.offer({ camera: finds.flatMap((find) => find.cameras), class: finds.map((find) => find.class),
      zone: finds.flatMap((find) => find.zones), line: finds.flatMap((find) => find.lines ?? []) });
  }

  passes(find) {
    const { camera, class: kind, zone, line, from, to } = this.chosen;
    const inSpan = (track) => {
      const [came, left] = inView(track, this.byDate);
      return (track.left_s === undefined && !Number.isNaN(came) ? Infinity : left) >= (from ?? -Infinity) && came < (to ?? Infinity);
    };
    return (!camera || find.cameras.includes(camera)) && (!kind || find.class === kind) && (!zone || find.zones.includes(zone))
      && (!line || find.lines?.includes(line)) && ((from ?? to) === undefined || (find.tracks ?? [find]).some(inSpan));
  }
}

const watchButton = (track, data, ...more) => canWatch(track, data) && el("button.watch", { onclick: () => watch(track, data) }, "Watch", ...more);
/** A merged find is watched from its first arrival. */
const firstTrack = (find) => (find.tracks ?? [find]).toSorted(byTime)[0];

/** Each track of a merged find, since the merge may be wrong. `split` takes a track out of it. */
function trackStrip(find, data, split) {
  const card = (track) => el(".track.panel", el(".pair", shot(track.picture, track.key, track.picture_box), shot(track.view, "Wider view")),
    el(".row.wrap", el("span.quiet", dots(percent(track.score), shortly(track))),
      find.verdicts && (verdictPill(track.verdict) || pill("not reviewed", "warn")),
      watchButton(track, data), split && el("button", { onclick: () => split(track) }, "Split off")));
  return el("section.tracks", el("h3", `${find.tracks.length} tracks were merged into this find`), find.tracks.map(card));
}

/** `data` is what the page knows of the run. `mapped`: other finds of the run have a place. */
function findDetail(find, data, mapped, split) {
  const { geo } = find;
  const where = geo && [
    el("code", coordinates(geo)), ` ± ${count(geo.error_m)} m`, copyButton(() => coordinates(geo))];
  return el(".find", shot(find.picture, "Close-up", find.picture_box), shot(find.view, "Wider view"), find.tracks && trackStrip(find, data, split), find.clips?.map(clip),
    el("dl.facts.panel.padded",
      fact(find.group !== "sighting" ? "Find" : "Unconfirmed sighting", findTitle(find), find.still && !inPhoto(find) && ", not moving"),
      fact(find.cameras.length > 1 ? "Cameras" : "Camera", find.cameras.join(", ")),
      inPhoto(find) ? fact("Time", find.came_utc && dateTime(find.came_utc)) : [
        fact("Came", find.came_utc ? dateTime(find.came_utc) : cameAt(find), watchButton(firstTrack(find), data, data.served && " ", data.served && el("kbd", "W"))),
        fact(find.cut_off ? "Last seen, before a break" : "Left", leftAt(find), !find.tracks && find.duration > 0 && `, after ${span(find.duration)}`)],
      fact(inPhoto(find) ? "Photo" : "This picture", dots(find.origin, find.origin || !find.utc ? playedAt(find) : timeOfDay(find.utc))),
      fact("Zones", find.zones.join(", ")),
      fact("Lines crossed", find.lines?.join(", ")),
      fact(geo?.basis === "camera" ? "Position of the drone, not of the find" : "Latitude, longitude", where || (mapped && el("span.warn", "Unknown: it is on no map")))));
}

function warnings({ summary }) {
  const { length } = summary.warnings;
  return length > 0 && el("details.warnings.warn", el("summary", plural(length, "warning"), " from the run"),
    el(".stack", summary.warnings.map((text) => banner(text))));
}

/** A long history has several pages of finds. The review's are served, and the report's are files. */
function partLinks(parts, shown) {
  const address = (number) => (DATA.served ? `?part=${number ?? ""}` : `report${number ? `-${String(number).padStart(4, "0")}` : ""}.html`);
  const words = ({ number, from, to }) => `from ${dateTime(1000 * from)} ${number ? `to ${dateTime(1000 * to)}` : "on"}`;
  const all = [{ from: parts.at(-1).to, number: null }, ...parts.toReversed()];
  return el("details.parts.warn", el("summary", `This page has the finds ${words(all.find((each) => each.number === shown) ?? all[0])}. The history has ${all.length} such pages`),
    all.map((each) => el("p", el("a", { href: address(each.number) }, words(each)))));
}

/** What a searcher must know before trusting a list of finds. */
function cautions({ summary, running, damage, unexamined, parts, part, deleted_until: deletedUntil }) {
  const cameras = Object.entries(summary.cameras);
  const unread = summary.unread ?? [];
  const resume = summary.fingerprint ? " Run the same command again to go on: verdicts are kept." : "";
  return [
    !running && unread.length > 0 && banner(`This run was stopped before the end, so anything in the rest of the footage is not here. ${unread.join(" ")}${resume}`, "bad"),
    damage.map((text) => banner(text, "bad")),
    unexamined.warnings.map((text) => banner(text)),
    cameras.filter(([, camera]) => camera.state === "failed").map(([name, camera]) => banner(`${name} failed: ${camera.reason}`, "bad")),
    deletedUntil > 0 && banner(`Finds up to ${dateTime(1000 * deletedUntil)} were deleted under a retention limit. The counts still have them.`),
    parts.length > 0 && partLinks(parts, part),
    unexamined.notes.map((text) => el("p.quiet", text)),
  ];
}
