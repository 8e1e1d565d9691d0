// Buttons that jump to the key moments. That of a surprise gives its size and its cause.

const MOMENT_KINDS = { best: "Best surprises", worst: "Worst surprises", ultimate: "Ultimates" };

function momentsView(pick) {
  const buttons = new Map();

  function button({ kind, step, cause }) {
    const element = make(`button.${kind}`, { onclick: () => pick(step) }, clock(step));
    if (cause) element.append(make("small", {}, signed(match.surprise[step], 1)), make("small.cause", {}, cause.name));
    buttons.set(element, step);
    return element;
  }

  for (const [kind, title] of Object.entries(MOMENT_KINDS)) {
    const ofKind = match.moments.filter((moment) => moment.kind === kind).map(button);
    if (!ofKind.length) ofKind.push(make("small", {}, "none"));
    find("#moments").append(make("h3", {}, title), make("div", {}, ...ofKind));
  }
  return (frame) => buttons.forEach((step, element) => element.classList.toggle("current", step === frame));
}
