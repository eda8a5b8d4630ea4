// The headline shares of the chosen posts, and how they moved across the event.
import { choice, chosenPlaces, classifierAt, selectionName } from "dashboard/choice.js";
import { pooled } from "dashboard/counts.js";
import { byId, data, element } from "dashboard/data.js";
import { movement } from "dashboard/formulas.js";
import { count, figure, interval, known, withInterval } from "dashboard/wording.js";

/** @typedef {import("dashboard/formulas.js").Share} Share */

/**
 * @param {Share} before @param {Share} after @param {number} moved The sign of a clear change.
 * @param {Share | undefined} early The first days, if they are chosen.
 */
function change(before, after, moved, early) {
  const judged = data.comparable && [before, after].every((one) => known(one) && interval(one));
  const verdict = ["Fell", "No clear change", "Rose"][moved + 1];
  const part = element("p", "");
  part.append(
    element("strong", judged ? `${verdict} on average` : "Across the event"),
    element("span", `Before: ${withInterval(before)}`),
    ...(early ? [element("span", `First 2 days: ${withInterval(early)}`)] : []),
    element("span", `${early ? "All after" : "After"}: ${withInterval(after)}`),
  );
  return part;
}

/** The first days after the event, if the chosen dates hold them and as many more. @param {ReturnType<typeof pooled>} estimate */
function firstDays(estimate) {
  if (data.event === null || choice.start > data.event || choice.end < data.event + 2 * data.first_hours) return;
  return estimate(Math.floor(data.event), Math.ceil(data.event + data.first_hours), 1);
}

export function drawCards() {
  const estimate = pooled(classifierAt(), chosenPlaces());
  const all = estimate(choice.start, choice.end);
  const [before, after] = [0, 1].map((era) => estimate(choice.start, choice.end, era));
  const sides = [before.posts, after.posts];
  const early = firstDays(estimate);
  const few = all.posts > 0 && all.posts < data.few ? ", too few to rely on" : "";
  byId("cards-title").textContent = `${selectionName()} Posts: ${count(all.posts)}${few}.`;
  const lacking = !all.posts ? "no posts" : data.withheld ? "see the checks" : "not corrected";
  const cards = all.shares.map((one, at) => {
    const card = element("div", data.classes[at]);
    card.style.borderColor = data.colours[at];
    card.classList.toggle("withheld", !known(one));
    card.append(element("b", figure(one)), element("span", interval(one) || lacking));
    const ordinary = data.classifiers[classifierAt()].ordinary[at] ?? 0;
    const moved = movement(before.shares[at], after.shares[at], sides, ordinary, data.strictness);
    if (sides.every(Boolean)) card.append(change(before.shares[at], after.shares[at], moved, early?.shares[at]));
    return card;
  });
  byId("cards").replaceChildren(...cards);
}
