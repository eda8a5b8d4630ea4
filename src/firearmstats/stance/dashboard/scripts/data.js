// The embedded totals and their calendar. An hour or a day is a count from the first; a range leaves out its end.

/**
 * @typedef {Record<string, string | number | boolean | null>} Row
 * @typedef {{name: string, code: string, population: number, ownership: number | null}} State
 * @typedef {object} Payload
 * @property {string} zone
 * @property {string} source The archive and the credits, for a picture that is seen alone.
 * @property {boolean} simulated
 * @property {boolean} as_published
 * @property {boolean} placed Whether any post has a state.
 * @property {boolean} withheld Whether a check says to quote no share.
 * @property {boolean} comparable Whether a change across the event may be judged.
 * @property {number[][]} gaps The ranges of hours that were not collected in full.
 * @property {number} strictness How many combined margins make a change across the event clear.
 * @property {number} first_hours The length of the first days after the event.
 * @property {string[]} by The columns that name a group.
 * @property {number | null} event
 * @property {string[]} classes
 * @property {string[]} colours
 * @property {number} few Under this many posts, a state's value is not shown as known.
 * @property {number} widest A share whose interval is wider is not shown as known.
 * @property {number[] | null} scored The positions of pro-gun and anti-gun.
 * @property {(import("dashboard/formulas.js").Correction & {name: string, effects: string, ordinary: number[]})[]} classifiers
 * @property {State[]} states
 * @property {Record<string, string>} paths
 * @property {Record<string, Row[]>} tables
 * @property {string} minutes
 * @property {string} slots
 * @property {string} cells
 * @property {string} counts
 */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} tag @param {string} text */
export const element = (tag, text) => Object.assign(document.createElement(tag), { textContent: text });

/** @param {number} length */
export const range = (length, from = 0) => Array.from({ length }, (_, at) => from + at);

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * A function that keeps its last few answers.
 * @template {(number | string | number[])[]} Key @template Answer
 * @param {(...key: Key) => Answer} make
 * @returns {(...key: Key) => Answer}
 */
export function remembered(make, most = 10) {
  const known = new Map();
  return (...key) => {
    const name = key.join(" ");
    if (!known.has(name)) known.set(name, make(...key));
    if (known.size > most) known.delete(known.keys().next().value);
    return known.get(name);
  };
}

/** @type {Payload} */
export const data = JSON.parse(byId("payload").textContent ?? "");

/** @param {string} text @param {boolean} steps Whether each value is stored as its step from the last. */
export async function unpack(text, steps) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length).map((_, at) => letters.charCodeAt(at));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const values = new Int32Array(await new Response(stream).arrayBuffer());
  if (steps) for (let at = 1; at < values.length; at++) values[at] += values[at - 1];
  return values;
}

const minutes = await unpack(data.minutes, true);
export const HOURS = minutes.length;

/** The clock's reading at an hour, or a fraction of one, as milliseconds in UTC. @param {number} hour */
export function wall(hour) {
  const whole = Math.min(Math.floor(hour), HOURS - 1);
  return Math.round((minutes[whole] + (hour - whole) * 60) * 60000);
}

/** The clock's reading, such as 2012-12-14T09:00. @param {number} hour */
export const stamp = (hour) => new Date(wall(hour)).toISOString().slice(0, 16);

/** The first hour of each day, and then the end. @type {number[]} */
export const dayStarts = [];
export const dayOf = minutes.map((minute, hour) => {
  if (!hour || Math.floor(minute / 1440) !== Math.floor(minutes[hour - 1] / 1440)) dayStarts.push(hour);
  return dayStarts.length - 1;
});
export const dates = dayStarts.map((hour) => stamp(hour).slice(0, 10));
dayStarts.push(HOURS);

/** Whether a range of hours is free of gaps in collection. @param {number} start @param {number} end */
export const complete = (start, end) => data.gaps.every(([first, last]) => end <= first || start >= last);

/** Whether a range of hours is one of whole days. @param {number} start @param {number} end */
export const wholeDays = (start, end) => start === dayStarts[dayOf[start]] && end === dayStarts[dayOf[end - 1] + 1];
