// Times of day on the cameras' clock, so that they match those in the footage and in its names.

/** The cameras' `timezone`, where that is set and the browser knows it. Otherwise the browser's own. */
const ZONE = (() => {
  try {
    return new Intl.DateTimeFormat("en", { timeZone: DATA.timezone ?? undefined }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
})();
const [HOUR_S, DAY_S] = [3600, 86400];

/** A function from an ISO time or from milliseconds to text. */
function timeFormat(options, locale = []) {
  const format = new Intl.DateTimeFormat(locale, { ...options, timeZone: ZONE });
  return (utc) => format.format(new Date(utc));
}

const unixTime = (utc) => Date.parse(utc) / 1000;
const dateTime = timeFormat({ dateStyle: "medium", timeStyle: "long" });
const [dayOf, timeOf, dayAndTimeOf] = [{ dateStyle: "medium" }, { timeStyle: "medium" }, { dateStyle: "medium", timeStyle: "medium" }].map((each) => timeFormat(each));
/** With its date, unless that is today. */
const timeOfDay = (utc) => (dayOf(utc) === dayOf(Date.now()) ? timeOf(utc) : dayAndTimeOf(utc));
/** The time of day for live cameras; for files, the place in the file. */
const when = (event) => (DATA.summary.live && event.utc ? timeOfDay(event.utc) : dots(event.origin, clock(event.time_s ?? event.time)));

const isoLike = timeFormat({ dateStyle: "short", timeStyle: "medium" }, "sv-SE");
/** What the clock shows at a Unix time, as a datetime-local field holds it. */
const wallText = (seconds) => isoLike(seconds * 1000).replace(" ", "T");
const offsetAt = (seconds) => unixTime(`${wallText(seconds)}Z`) - Math.floor(seconds);

/** The Unix times at which the clock shows this: two in the hour that repeats in autumn. */
function wallTimes(text) {
  const wall = unixTime(`${text}Z`);
  const near = [-DAY_S, DAY_S].map((away) => wall - offsetAt(wall + away));
  const exact = near.filter((seconds) => seconds + offsetAt(seconds) === wall);
  return exact.length ? exact : near;
}
