// The stances of the chosen posts over time.
import {
  bands,
  CURSOR,
  heightAxis,
  heightScale,
  INK,
  mark,
  NARROW,
  STANCE_SCALE,
  signal,
  specification,
  stanceKey,
  timeAxis,
} from "dashboard/chart.js";
import {
  choice,
  chosenDays,
  chosenHours,
  chosenPlaces,
  classifierAt,
  placeKey,
  rowKeys,
  selectionName,
} from "dashboard/choice.js";
import { pooled } from "dashboard/counts.js";
import { complete, data, dates, dayOf, range, stamp, wall } from "dashboard/data.js";
import { fileName } from "dashboard/download.js";
import { count, hoursName, howCorrected, known, withInterval } from "dashboard/wording.js";

/** @typedef {ReturnType<typeof pooled>} Estimator */

/** Past this many periods, each point shows the highest of several volumes, or their posts' pooled shares. */
const MOST_POINTS = 1100;

/** The chosen hours, one at a time or by day. @returns {[number, number][]} */
function chosenPeriods() {
  const [first, last] = chosenDays();
  if (choice.unit === "day") return range(last - first + 1, first).map((day) => chosenHours(day));
  return range(choice.end - choice.start, choice.start).map((hour) => [hour, hour + 1]);
}

/** Each stance's value in some periods together. @param {Estimator} estimate @param {[number, number][]} periods */
function values(estimate, periods) {
  if (choice.show === "volume") {
    const each = periods.filter((period) => complete(...period)).map((period) => estimate(...period).said);
    const highest = (/** @type {number} */ k) => (each.length ? Math.max(...each.map((said) => said[k])) : NaN);
    return data.classes.map((_, k) => ({ y: highest(k), sound: true }));
  }
  const { shares } = estimate(periods[0][0], periods[periods.length - 1][1]);
  return shares.map((one) => ({ y: one.share, lower: one.lower, upper: one.upper, sound: known(one) }));
}

/** A few periods are drawn as steps, so that even one has a width. @param {Estimator} estimate @param {[number, number][]} periods @param {number} stride */
function pointsOf(estimate, periods, stride) {
  return range(Math.ceil(periods.length / stride)).flatMap((at) => {
    const own = periods.slice(at * stride, (at + 1) * stride);
    const [start, end] = [own[0][0], own[own.length - 1][1]];
    const hours = periods.length < 9 ? [start, end] : [(start + end) / 2];
    return values(estimate, own).flatMap((value, k) =>
      hours.map((hour) => ({ name: k, colour: data.colours[k], x: wall(hour), ...value })),
    );
  });
}

/** The marks of the event, if it is among the chosen hours. */
export function eventMarks() {
  const { event } = data;
  if (event === null || event < choice.start || event > choice.end) return [];
  const x = { scale: "x", value: wall(event) };
  const side = event - choice.start < (choice.end - choice.start) / 2 ? { dx: 5 } : { dx: -5, align: "right" };
  return [
    mark("rule", null, { x, y2: signal("height"), stroke: INK, strokeDash: [4, 3] }, { name: "event" }),
    mark("text", null, { x, y: 11, text: "Event", ...side }),
  ];
}

/** @param {Estimator} estimate @param {[number, number]} period */
function tip(estimate, period) {
  const { posts, said, shares } = estimate(...period);
  const partly = (/** @type {number} */ seen) => (seen ? `at least ${count(seen)}` : "unknown");
  const counted = complete(...period) ? count : partly;
  const lines = data.classes.map((name, k) =>
    choice.show === "volume" ? [`Classed ${name}`, counted(said[k])] : [`Share ${name}`, withInterval(shares[k])],
  );
  return { title: hoursName(...period), ...Object.fromEntries(lines), Posts: counted(posts) };
}

/** @param {Estimator} estimate @param {[number, number]} period */
function rowsOf(estimate, [start, end]) {
  const { posts, said, shares } = estimate(start, end);
  const keys =
    choice.unit === "hour"
      ? { hour: stamp(start), ...rowKeys(start, end, true) }
      : { day: dates[dayOf[start]], ...rowKeys(start, end) };
  const place = placeKey();
  const unknown = !posts && !complete(start, end);
  const sizes = (/** @type {number} */ k) => ({ posts: unknown ? NaN : posts, classified: unknown ? NaN : said[k] });
  return shares.map((one, k) => ({ ...keys, place, stance: data.classes[k], ...sizes(k), ...one }));
}

/** @param {number} width @returns {import("dashboard/chart.js").Chart} */
export function timelineChart(width) {
  const estimate = pooled(classifierAt(), chosenPlaces());
  const periods = chosenPeriods();
  const stride = Math.ceil(periods.length / MOST_POINTS);
  const points = pointsOf(estimate, periods, stride);
  const volume = choice.show === "volume";
  const time = timeAxis(wall(choice.start), wall(choice.end), width);
  const spec = specification(
    width,
    width < NARROW ? 230 : 320,
    { points },
    {
      scales: [time.scale, heightScale(points, volume ? 5 : 0.1), STANCE_SCALE],
      axes: [time.axis, volume ? heightAxis("Posts", ",.0f") : heightAxis("Share of posts", "%")],
      legends: [stanceKey(width)],
      marks: [bands("points", periods.length > 400 ? 1.2 : 2.2), ...eventMarks(), CURSOR],
    },
  );
  const notes = [
    volume ? "Posts as the classifier sorted them, not corrected for its errors." : howCorrected(classifierAt()),
    choice.states.length > 1 && "The states' posts are pooled.",
    stride > 1 && `Each point is ${volume ? "the highest" : "the pool"} of ${stride} ${choice.unit}s.`,
    volume && choice.unit === "day" && "The first and last day may be partial.",
    volume && !complete(choice.start, choice.end) && "A line breaks where collection has a gap.",
    points.some((one) => one.y >= 0 && !one.sound) && "A line is thin where its interval is too wide to say anything.",
  ];
  const title = `${volume ? "Posts" : "Shares"} by ${choice.unit}`;
  return {
    spec,
    title,
    selection: selectionName(),
    note: notes.filter(Boolean).join(" "),
    file: fileName(title),
    rows: () => periods.flatMap((period) => rowsOf(estimate, period)),
    targets: {
      size: periods.length,
      along: "x",
      at: (view, index) => ({ x: view.scale("x")(wall((periods[index][0] + periods[index][1]) / 2)), y: 0 }),
      tip: (index) => tip(estimate, periods[index]),
    },
  };
}
