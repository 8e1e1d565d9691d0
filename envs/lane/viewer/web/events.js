// What each side did, in order. The list is also the key to the timeline's markers.

const EVENTS = {
  ultimate: { letter: "U", deed: "casts the ultimate" },
  flash: { letter: "F", deed: "flashes" },
  recall: { letter: "R", deed: "recalls" },
  kill: { letter: "K", deed: "gets a kill" },
  tower: { letter: "T", deed: "destroys the tower" },
  win: { letter: "★", deed: "wins" },
};

const describe = ({ kind, side }) => `${match.names[side]} ${EVENTS[kind].deed}`;

function eventsView(seek) {
  const events = [...match.events].sort((one, other) => one.step - other.step);
  const buttons = events.map((event) => {
    const { kind, step, side } = event;
    return make(
      `button.${game.SIDES[side]}`,
      { title: `Step ${step}: ${describe(event)}`, onclick: () => seek(step) },
      make(`span.event.${kind}`, {}, EVENTS[kind].letter),
      make("time", {}, clock(step)),
      make("span.name", {}, match.names[side]),
      make("span", {}, EVENTS[kind].deed),
    );
  });
  find("#events div").append(...(buttons.length ? buttons : [make("small", {}, "none")]));
  return (frame) => buttons.forEach((button, index) => button.classList.toggle("current", events[index].step === frame));
}
