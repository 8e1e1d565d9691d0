// The match's data, and what every panel uses to show it.
// Step t is the decision made in frame t, so there is one frame more than there are steps.

const match = JSON.parse(document.getElementById("data").textContent);
const game = match.game;
const STEPS = match.value.length;

const find = (selector) => document.querySelector(selector);
const words = (name) => name.replaceAll("_", " ");
const percent = (share) => `${100 * share}%`;
const at = (step) => ({ left: percent(step / STEPS) });
const fixed = (number, digits = 2) => (+number.toFixed(digits)).toFixed(digits).replace("-", "−");
const signed = (number, digits = 2) => (+number.toFixed(digits) > 0 ? "+" : "") + fixed(number, digits);

function clock(step) {
  const seconds = Math.floor(step / game.STEPS_PER_SECOND);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

/** A new element, such as `make("div.row.chosen", {title}, ...children)`. Strings stay text. */
function make(selector, { style, ...properties } = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes.filter(Boolean));
  Object.assign(element.style, style);
  element.append(...children);
  return element;
}

/** Blue's and red's records in one frame. */
function teamsAt(frame) {
  const pick = (columns) =>
    Array.isArray(columns)
      ? columns[frame]
      : Object.fromEntries(Object.entries(columns).map(([name, inner]) => [name, pick(inner)]));
  return match.teams.map(pick);
}

function outcome() {
  const winner = teamsAt(STEPS).findIndex((team) => team.totals.win > 0);
  return winner < 0 ? "a draw" : `${match.names[winner]} wins`;
}
