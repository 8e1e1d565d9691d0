// The whole match at a glance: events, value, surprise and each reward term, over one time axis.

function timelineView(seek, pick, scrubWith) {
  const readouts = [];

  /** An SVG of `{class: path}`, whose x is the step and whose y spans `low` to `high`. */
  function chart(low, high, paths) {
    const span = high - low || 1;
    const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    svg.setAttribute("viewBox", `0 0 ${STEPS} 100`);
    svg.setAttribute("preserveAspectRatio", "none");
    const y = (value) => (95 - (90 * (value - low)) / span).toFixed(1);
    for (const [kind, path] of Object.entries({ zero: () => `M0 ${y(0)}H${STEPS}`, ...paths })) {
      const element = svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
      element.setAttribute("class", kind);
      element.setAttribute("d", path(y));
    }
    return svg;
  }

  const range = (...series) => [Math.min(0, ...series.flat()), Math.max(0, ...series.flat())];
  const curve = (values) => (y) => `M${values.map((value, step) => `${step} ${y(value)}`).join("L")}`;
  const bars = (values, sign) => (y) =>
    values.map((value, step) => (value * sign > 0 && y(value) !== y(0) ? `M${step} ${y(0)}V${y(value)}` : "")).join("");
  const barChart = (values) => chart(...range(values), { good: bars(values, 1), bad: bars(values, -1) });
  const limits = (...series) => range(...series).map((value, end) => make(`small.limit.${end ? "high" : "low"}`, {}, fixed(value, 1)));

  function row(kind, label, contents, read = () => []) {
    const readout = make("div.readout");
    readouts.push((step) => readout.replaceChildren(...read(step)));
    return make(`div.row.${kind}`, {}, make("div.label", {}, ...label), make("div.track", {}, ...contents), readout);
  }

  /** A step's figure; the last frame has none. */
  const figure = (kind, value, format) => make(`span.${kind}`, {}, value === undefined ? "" : format(value));

  function eventRow(side) {
    const marks = match.events
      .filter((event) => event.side === side)
      .map((event) => marker(event, EVENTS[event.kind].letter, describe(event), seek));
    return row(`markers.${game.SIDES[side]}`, [make("span.name", {}, match.names[side])], marks);
  }

  function termRow([term, paid]) {
    let sum = 0;
    const soFar = paid.map((reward) => (sum += reward));
    return row("term", [words(term)], [barChart(paid)], (step) => [
      figure(paid[step] > 0 ? "good" : "bad", +paid[step]?.toFixed(3) || undefined, (reward) => signed(reward, 3)),
      figure("total", soFar[Math.min(step, STEPS - 1)], signed),
    ]);
  }

  function valueTermRow([term, part]) {
    return row("part", [`from ${words(term)}`], [chart(...range(part), { critic: curve(part) }), limits(part)[1]], (step) => [
      figure("critic", part[step], signed),
    ]);
  }

  const tickSteps = game.STEPS_PER_SECOND * (STEPS > 90 * game.STEPS_PER_SECOND ? 30 : 10);
  const ticks = Array.from({ length: Math.floor(STEPS / tickSteps) + 1 }, (_, index) => index * tickSteps);
  const flags = match.moments
    .filter(({ cause }) => cause)
    .map((moment) => marker(moment, moment.kind === "best" ? "▲" : "▼", `${moment.kind} surprise: ${moment.cause.name}`, pick));
  const playhead = make("i", { id: "playhead" });
  const surface = make("div", { id: "surface" }, playhead);
  const { value, realised, surprise } = match;

  find("#timeline").append(
    surface,
    eventRow(match.side),
    eventRow(1 - match.side),
    row(
      "value",
      [make("span.critic", {}, "value"), make("span.realised", {}, "actual return")],
      [chart(...range(value, realised), { realised: curve(realised), critic: curve(value) }), ...limits(value, realised)],
      (step) => [figure("critic", value[step], fixed), figure("realised", realised[step], fixed)],
    ),
    ...Object.entries(match.valueTerms).map(valueTermRow),
    row("surprise", ["surprise"], [barChart(surprise), ...limits(surprise)], (step) => [
      figure(surprise[step] > 0 ? "good" : "bad", surprise[step], signed),
    ]),
    row("markers", ["best and worst"], flags),
    row("axis", ["reward"], ticks.map((step) => make("small", { style: at(step) }, clock(step))), () => [
      make("span", {}, "now"),
      make("span", {}, "so far"),
    ]),
    ...Object.entries(match.terms).map(termRow),
  );

  scrubWith(surface);
  const arrange = () => document.querySelectorAll(".markers .track").forEach(stackMarkers);
  addEventListener("resize", arrange);
  arrange();

  return (frame) => {
    Object.assign(playhead.style, at(frame));
    readouts.forEach((show) => show(frame));
  };
}
