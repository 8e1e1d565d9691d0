// The what-if values of the key moment on screen: the answer in words, and then the table behind it.

// The bars reach at least this many times the negligible gain, so that a tiny gap looks tiny.
const LEAST_REACH = 20;

/** Two decimals, or as many more as it takes to show a gain that matters. */
const decimalsFor = (negligible) => Math.min(Math.max(Math.ceil(-Math.log10(negligible)), 2), 4);

function whatIfView() {
  const prompt = "Pick a key moment to see whether another choice would have done better.";
  return (frame) => {
    // A cast of the ultimate may also be a surprise. That entry comes later, and has the cause.
    const moment = match.moments.findLast(({ step }) => step === frame);
    const contents = moment ? whatIfPanel(moment) : [make("h2", {}, "What if"), make("p.hint", {}, prompt)];
    find("#what-if").replaceChildren(...contents);
  };
}

function whatIfPanel({ kind, step, whatIf, verdict, cause }) {
  const answer = make(
    "div",
    { id: "answer" },
    make("h2", {}, `What if, at step ${step}`, make("small", {}, `${whatIf.rollouts} futures each`)),
    make("p", { id: "verdict" }, verdict),
  );
  if (cause) {
    const surprise = match.surprise[step];
    const went = `The next moments went ${fixed(Math.abs(surprise))} ${surprise > 0 ? "better" : "worse"} than expected.`;
    answer.append(make(`p.${kind}`, { id: "cause" }, make("b", {}, `${cause.name}.`), ` ${went} ${cause.evidence}`));
  }
  const key = [
    "Each choice is made on this step only, and then the agent plays on as it likes.",
    "Q is the mean discounted return after it, and its gain is over the choice taken.",
    "A bar is the gain's 95% interval: green is better, orange is worse, and grey is too close to call.",
    `“Same” is within ${fixed(whatIf.negligible, decimalsFor(whatIf.negligible))}.`,
  ];
  return [answer, whatIfTable(whatIf), make("p.hint", {}, key.join(" "))];
}

function whatIfTable({ head, choices, negligible }) {
  const ends = choices.flatMap((choice) => choice.gain_interval.map(Math.abs));
  const reach = Math.max(LEAST_REACH * negligible, ...ends) || 1;
  const decimals = decimalsFor(negligible);
  const place = (gain) => 0.5 + gain / (2 * reach);
  const cells = (tag, ...contents) => contents.map((content) => make(tag, {}, ...[content].flat()));

  function label({ name, index }) {
    if (head === "move") return `${compass(index).arrow} ${words(name)}`;
    return name === "none" ? "wait" : words(name);
  }

  function plot({ standing, gain, gain_interval: [low, high] }) {
    if (standing === "taken" || standing === "same") return make("small", {}, standing);
    return make(
      "div.interval",
      {},
      make("i", { style: { left: percent(place(low)), right: percent(1 - place(high)) } }),
      make("b", { style: { left: percent(place(gain)) } }),
    );
  }

  const rows = choices.map((choice) => {
    const margin = make("small", {}, ` ±${fixed(choice.gain_interval[1] - choice.gain, decimals)}`);
    const own = match.scoresAreQ ? [fixed(choice.agent_q)] : [];
    const gain = choice.taken ? "" : [signed(choice.gain, decimals), margin];
    return make(`tr.${choice.standing}`, {}, ...cells("td", label(choice), ...own, fixed(choice.q), gain, plot(choice)));
  });
  const titles = [head, ...(match.scoresAreQ ? ["agent's Q"] : []), "Q", "gain", ""];
  return make("table", {}, make("tr", {}, ...cells("th", ...titles)), ...rows);
}
