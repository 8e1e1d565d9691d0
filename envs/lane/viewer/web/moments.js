// The key moments: buttons that jump to them, and the what-if values of the one on screen.

const MOMENT_KINDS = { best: "Best", worst: "Worst", ultimate: "Ultimates" };

function momentsView(seek) {
  const buttons = new Map();
  for (const [kind, title] of Object.entries(MOMENT_KINDS)) {
    const ofKind = match.moments.filter((moment) => moment.kind === kind).map(({ step }) => {
      const figure = kind === "ultimate" ? "" : make("small", {}, signed(match.advantage[step], 1));
      const button = make(`button.${kind}`, { onclick: () => seek(step) }, clock(step), figure);
      buttons.set(button, step);
      return button;
    });
    find("#moments").append(make("h3", {}, title), make("div", {}, ...(ofKind.length ? ofKind : [make("small", {}, "none")])));
  }

  let shown = null;
  return (frame) => {
    buttons.forEach((step, button) => button.classList.toggle("current", step === frame));
    const whatIf = match.moments.find(({ step }) => step === frame)?.whatIf;
    if (whatIf === shown) return;
    shown = whatIf;
    const hint = make("p.hint", {}, "Pick a key moment to see each legal choice played forward many times.");
    find("#what-if").replaceChildren(...(whatIf ? whatIfPanel(whatIf) : [make("h2", {}, "What if"), hint]));
  };
}

function whatIfPanel({ step, head, choices, rollouts, value, value_interval, agent_value }) {
  const withMargin = (mean, [, high], format = fixed) => [format(mean), make("small", {}, ` ±${fixed(high - mean)}`)];
  const reach = Math.max(...choices.flatMap((choice) => choice.advantage_interval.map(Math.abs))) || 1;
  const place = (advantage) => 0.5 + advantage / (2 * reach);
  const cells = (tag, ...contents) => contents.map((content) => make(tag, {}, ...[content].flat()));

  const rows = choices.map(({ name, taken, q, q_interval, advantage, advantage_interval, agent_q }) => {
    const [low, high] = advantage_interval;
    const plot = make(
      `div.interval.${low > 0 ? "good" : high < 0 ? "bad" : ""}`,
      {},
      make("i", { style: { left: percent(place(low)), right: percent(1 - place(high)) } }),
      make("b", { style: { left: percent(place(advantage)) } }),
    );
    const own = match.scoresAreQ ? [fixed(agent_q)] : [];
    const figures = [...own, withMargin(q, q_interval), withMargin(advantage, advantage_interval, signed)];
    return make(taken ? "tr.chosen" : "tr", {}, ...cells("td", name === "none" ? "not this step" : words(name), ...figures, plot));
  });
  const titles = [head === "skill" ? "cast" : head, ...(match.scoresAreQ ? ["agent"] : []), "Q", "advantage", ""];
  return [
    make("h2", {}, `What if, at step ${step}`, make("small", {}, `${rollouts} futures each, 95%`)),
    make("table", {}, make("tr", {}, ...cells("th", ...titles)), ...rows),
    make(
      "p",
      {},
      "V from these futures ",
      make("b", {}, ...withMargin(value, value_interval)),
      match.scoresAreQ ? " · the agent says " : " · the critic says ",
      make("b.critic", {}, fixed(agent_value)),
    ),
    make(
      "p.hint",
      {},
      "Each choice is made on this step only, and then the agent plays on as it likes. ",
      "Q is the mean discounted return after a choice, V is that of the agent's own choice, and the advantage is Q − V.",
    ),
    make("p.hint", {}, "A green interval is better than what the policy does, an orange one worse, and a white one too close to call."),
  ];
}
