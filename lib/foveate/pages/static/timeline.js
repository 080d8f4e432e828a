// What each camera recorded, what it did not, and who came, along one axis of time.

/** A shorter break between two stretches is only the step from one file's last frame to the next one's first. */
const LEAST_GAP_S = 10;
/** Visits that begin within the same one of this many parts of the axis share a mark. */
const MARK_BINS = 150;
const MOST_TICKS = 12;
const TICK_STEPS_S = [1, 5, 15, 60, 300, 900, HOUR_S, 3 * HOUR_S, 6 * HOUR_S, DAY_S, 7 * DAY_S, 30 * DAY_S, 365 * DAY_S];
const LISTED_GAPS = 50;
const minuteOf = timeFormat({ timeStyle: "short" });
const dateOf = timeFormat({ month: "short", day: "numeric" });

/** These [from, to] in order, with those that all but touch joined. */
function joined(spans) {
  const blocks = [];
  for (const [from, to] of spans.toSorted((a, b) => a[0] - b[0])) {
    const last = blocks.at(-1);
    if (last && from - last[1] <= LEAST_GAP_S) last[1] = Math.max(last[1], to);
    else blocks.push([from, to]);
  }
  return blocks;
}

class Timeline {
  /** `onopen` gets a find. A click on a label of the axis sets the filters' times. */
  constructor(filters, onopen) {
    Object.assign(this, { filters, onopen, node: el(".timeline.stack.panel.padded") });
  }

  /** Footage without a date has an axis of its own, in time from its start. */
  show({ summary, stretches }, finds) {
    const unfolded = this.node.querySelector("details")?.open;
    const visits = finds.filter(isFound).flatMap((find) => (find.tracks ?? [find]).map((track) => ({ find, track })));
    const axes = [true, false].map((dated) => this.lanes(summary, stretches, visits, dated)).map((lanes, n) => lanes.length > 0 && this.axis(lanes, !n));
    const [gap, unread] = summary.live ? ["not watched"] : ["not recorded", !summary.finished && "not read"];
    fill(this.node, axes, el(".row.wrap", el("span.key", el("i.searched"), "searched"), el("span.key", el("i.gap"), gap),
      unread && el("span.key", el("i.unread"), unread), el("span.key", el("i.visit"), "a find in view")));
    this.node.querySelector("details")?.toggleAttribute("open", Boolean(unfolded));
    this.node.hidden = !axes.some(Boolean);
  }

  lanes(summary, stretches, visits, dated) {
    const byCamera = Map.groupBy(visits.filter(({ track }) => Boolean(track.came_utc) === dated), ({ track }) => track.camera);
    return [...new Set([...Object.keys(summary.cameras), ...Object.keys(stretches)])].flatMap((name) => {
      const rows = (Object.hasOwn(stretches, name) ? stretches[name] : []).filter((row) => Boolean(row.from_utc) === dated);
      const blocks = joined(rows.map((row) => (dated ? [row.from_utc, row.to_utc] : [row.from_s, row.to_s])));
      const marks = (byCamera.get(name) ?? []).map(({ find, track }) => ({ find, span: inView(track, dated) }));
      const { asked_utc: asked, state } = Object.hasOwn(summary.cameras, name) ? summary.cameras[name] : {};
      const stopped = !summary.live && !["done", "failed"].includes(state);
      const ends = [...blocks, ...marks.map((mark) => mark.span), ...(dated && asked ? [asked] : [])];
      return ends.length ? [{ name, blocks, marks, ends, stopped, live: summary.live }] : [];
    });
  }

  axis(lanes, dated) {
    const ends = lanes.flatMap((lane) => lane.ends);
    const first = ends.reduce((least, [from]) => Math.min(least, from), Infinity);
    const last = ends.reduce((most, [, to]) => Math.max(most, to), first + 1);
    const share = (at) => Math.max(0, Math.min(1, (at - first) / (last - first)));
    const placed = (selector, [from, to], more, ...children) =>
      el(selector, { ...more, style: { left: `${100 * share(from)}%`, width: `${100 * (share(to) - share(from))}%` } }, ...children);
    const words = ([from, to]) => (dated ? `${dayAndTimeOf(from * 1000)} to ${(dayOf(from * 1000) === dayOf(to * 1000) ? timeOf : dayAndTimeOf)(to * 1000)}` : `${clock(from)} to ${clock(to)}`);
    const { from = -Infinity, to = Infinity } = dated === this.filters.byDate ? this.filters.chosen : {};
    const gaps = lanes.map((lane) => (dated && (lane.blocks.length || lane.stopped) ? this.gaps(lane, first, last) : []));

    const row = (lane, n) => [el("b.clip", { title: lane.name }, lane.name), el(".lane",
      lane.blocks.map((block) => placed("i.searched", block, { title: `Searched: ${words(block)}` })),
      gaps[n].map((gap) => placed(gap.unread ? "i.unread" : "i.gap", gap.span, { title: `${gap.why}: ${words(gap.span)}` })),
      [...Map.groupBy(lane.marks.toSorted((a, b) => a.span[0] - b.span[0]), (mark) => Math.floor(share(mark.span[0]) * MARK_BINS)).values()].map((marks) => {
        const whole = [marks[0].span[0], marks.reduce((most, mark) => Math.max(most, mark.span[1]), -Infinity)];
        const title = `${marks.length > 1 ? plural(marks.length, "visit") : marks[0].find.name}: ${words(whole)}`;
        const onclick = () => (marks.length > 1 && dated === this.filters.byDate ? this.filters.choose(whole[0], marks.at(-1).span[0] + 1) : this.onopen(marks[0].find));
        return placed("button.visit", whole, { title, "aria-label": title, tabIndex: -1, onclick });
      }),
      from > first && placed("i.outside", [first, from]), to < last && placed("i.outside", [to, last]))];
    const ticks = this.ticks(first, last, dated).map(([from, to, label]) => placed("button.tick", [from, to],
      { title: `Show ${words([from, to])}`, disabled: dated !== this.filters.byDate, onclick: () => this.filters.choose(from, to) }, label));
    const listed = gaps.flat().sort((a, b) => b.span[1] - b.span[0] - (a.span[1] - a.span[0])).slice(0, LISTED_GAPS).sort((a, b) => a.span[0] - b.span[0]);
    const number = gaps.flat().length;
    return [
      el("p.quiet", dated ? `${dateTime(first * 1000)} to ${dateTime(last * 1000)}` : "Footage without a date, in time from its start"),
      el(".lanes", lanes.map(row), el("span"), el(".ticks", ticks)),
      number > 0 && el("details.gaps", el("summary.warn", `${plural(number, "gap")}, ${span(sum(gaps.flat().map((gap) => gap.span[1] - gap.span[0])))} in all. Whoever came then was missed`),
        listed.map((gap) => el("p", dots(lanes.length > 1 && gap.camera, `${gap.why}: ${words(gap.span)}`))), number > LISTED_GAPS && el("p.quiet", "These are the longest.")),
    ];
  }

  /** What lies between the blocks. After the last, a stopped run can't tell what was recorded. */
  gaps({ name, blocks, stopped, live }, first, last) {
    const edges = [first, ...blocks.flat(), last];
    return Array.from({ length: blocks.length + 1 }, (_, n) => {
      const unread = stopped && n === blocks.length;
      return { camera: name, span: edges.slice(2 * n, 2 * n + 2), unread, why: unread ? "Not read" : live ? "Not watched" : "Not recorded" };
    }).filter(({ span: [from, to] }) => to - from > LEAST_GAP_S);
  }

  /** [from, to, label] of the round steps of time that reach into the axis. */
  ticks(first, last, dated) {
    const step = TICK_STEPS_S.find((each) => (last - first) / each <= MOST_TICKS / (innerWidth < 600 ? 3 : 1)) ?? TICK_STEPS_S.at(-1);
    const offset = (at) => (dated ? offsetAt(at) : 0);
    const label = (at) => (!dated ? clock(at) : (step >= DAY_S || !((at + offset(at)) % DAY_S) ? dateOf : step < 60 ? timeOf : minuteOf)(at * 1000));
    const ticks = [];
    for (let at = Math.floor((first + offset(first)) / step) * step - offset(first); at < last; at = ticks.at(-1)[1]) {
      // Steps of several hours stay round when summer time begins or ends.
      ticks.push([at, at + step + (step > HOUR_S ? offset(at) - offset(at + step) : 0), at >= first - step / 4 && label(at)]);
    }
    return ticks;
  }
}
