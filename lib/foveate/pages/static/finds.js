// How a find is shown, in the report and in the review.

const NAMED_CAMERAS = 4;
const VERDICT_TONES = { confirmed: "good", dismissed: "quiet" };

const coordinates = (geo) => `${geo.lat.toFixed(6)}, ${geo.lon.toFixed(6)}`;
const findTitle = (find) => [el("b", find.name), " ", el("span.quiet", percent(find.score))];
const verdictPill = (verdict) => verdict && pill(verdict, VERDICT_TONES[verdict]);
const findPills = (find) => [verdictPill(find.verdict), find.disputed && pill("disputed", "bad"), gainedTrack(find) && pill("new track", "warn")];
/** It was judged, and has since been seen again. */
const gainedTrack = (find) => find.open && Boolean(find.verdicts);
/** As in the exports: what the detector confirmed and nobody dismissed, and what a reviewer confirmed. */
const isFound = (find) => ["confirmed", "unreviewed"].includes(find.group);
const inPhoto = (find) => find.origin_time_s === null;
/** Where a video player shows it. */
const playedAt = (find) => !inPhoto(find) && clock(find.origin_time_s ?? find.time_s);
/** Its time of day where that is known, and its place in a recording. The folders are left out, for lack of room. */
const shortly = (find) => dots(find.utc && timeOfDay(find.utc), find.origin?.split("/").pop(),
  (find.origin || !(DATA.summary.live && find.utc)) && playedAt(find));

/** The filters of a list of finds. */
class FindFilters extends Filters {
  constructor(finds, onchange) {
    super(finds.length ? finds.every((find) => find.utc) : DATA.summary.live, onchange);
    this.offerFinds(finds);
  }

  offerFinds(finds) {
    this.offer({ camera: finds.flatMap((find) => find.cameras), class: finds.map((find) => find.class),
      zone: finds.flatMap((find) => find.zones), line: finds.flatMap((find) => find.lines ?? []) });
  }

  passes(find) {
    const { camera, class: kind, zone, line, from, to } = this.chosen;
    const inSpan = (track) => {
      const at = this.byDate ? Date.parse(track.utc) / 1000 : track.time_s;
      return at >= (from ?? -Infinity) && at < (to ?? Infinity);
    };
    return (!camera || find.cameras.includes(camera)) && (!kind || find.class === kind) && (!zone || find.zones.includes(zone))
      && (!line || find.lines?.includes(line)) && ((from ?? to) === undefined || (find.tracks ?? [find]).some(inSpan));
  }
}

/** Each track of a merged find, since the merge may be wrong. `split` takes a track out of it. */
function trackStrip(find, split) {
  const card = (track) => el(".track.panel", el(".pair", shot(track.picture, track.key), shot(track.view, "Wider view")),
    el(".row.wrap", el("span.quiet", dots(percent(track.score), shortly(track))),
      find.verdicts && (verdictPill(track.verdict) || pill("not reviewed", "warn")),
      split && el("button", { onclick: () => split(track) }, "Split off")));
  return el("section.tracks", el("h3", `${find.tracks.length} tracks were merged into this find`), find.tracks.map(card));
}

/** `mapped`: other finds of the run have a place. */
function findDetail(find, mapped, split) {
  const { geo } = find;
  const where = geo && [
    el("code", coordinates(geo)), ` ± ${count(geo.error_m)} m`, copyButton(() => coordinates(geo))];
  return el(".find", shot(find.picture, "Close-up"), shot(find.view, "Wider view"), find.tracks && trackStrip(find, split), find.clips?.map(clip),
    el("dl.facts.panel.padded",
      fact(find.group !== "sighting" ? "Find" : "Unconfirmed sighting", findTitle(find), find.still && !inPhoto(find) && ", not moving"),
      fact(find.cameras.length > 1 ? "Cameras" : "Camera", find.cameras.join(", ")),
      fact(find.origin ? "In the file" : "In the stream",
        dots(find.origin, playedAt(find), !inPhoto(find) && find.duration > 0 && `seen for ${span(find.duration)}`)),
      fact("Time", find.utc && dateTime(find.utc)),
      fact("Zones", find.zones.join(", ")),
      fact("Lines crossed", find.lines?.join(", ")),
      fact(geo?.basis === "camera" ? "Position of the drone, not of the find" : "Latitude, longitude", where || (mapped && el("span.warn", "Unknown: it is on no map")))));
}

function warnings({ summary }) {
  const { length } = summary.warnings;
  return length > 0 && el("details.warnings.warn", el("summary", plural(length, "warning"), " from the run"),
    el(".stack", summary.warnings.map((text) => banner(text))));
}

/** What a searcher must know before trusting a list of finds. */
function cautions({ summary, running, left_out: leftOut, damage }) {
  const cameras = Object.entries(summary.cameras);
  const missed = cameras.filter(([, camera]) => camera.missed_share > 0).sort((a, b) => b[1].missed_share - a[1].missed_share);
  const shares = missed.slice(0, NAMED_CAMERAS).map(([name, camera]) => `${percent(camera.missed_share)} of what ${name} saw`);
  if (missed.length > NAMED_CAMERAS) shares.push(`and less of ${plural(missed.length - NAMED_CAMERAS, "other camera")}`);
  const remedy = summary.budget ? ` The budget paid for ${plural(summary.detector_calls, "detector call")}: run again with more, or with none.` : "";
  const unread = summary.unread ?? [];
  const resume = summary.fingerprint ? " Run the same command again to go on: verdicts are kept." : "";
  return [
    !running && unread.length > 0 && banner(`This run was stopped before the end, so anything in the rest of the footage is not here. ${unread.join(" ")}${resume}`, "bad"),
    damage.map((text) => banner(text, "bad")),
    missed.length > 0 && banner(`Never examined: ${shares.join(", ")}. Anything there was missed.${remedy}`),
    cameras.filter(([, camera]) => camera.state === "failed").map(([name, camera]) => banner(`${name} failed: ${camera.reason}`, "bad")),
    leftOut && banner("Only the latest finds of this long run are shown. The earlier ones are in its archive folder."),
  ];
}
