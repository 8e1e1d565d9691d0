// The timeline's markers: each lies at its own step, and on a lower level if it would cover another.

function marker({ kind, step }, letter, description, go) {
  const title = `Step ${step}: ${description}`;
  const properties = { title, ariaLabel: title, tabIndex: -1, style: at(step), onclick: () => go(step) };
  return make("button.marker", properties, make(`span.event.${kind}`, {}, letter));
}

function stackMarkers(track) {
  const placed = [...track.children].map((element) => ({ element, box: element.getBoundingClientRect() }));
  placed.sort((one, other) => one.box.left - other.box.left);
  const ends = [-Infinity]; // of each level's last marker
  for (const { element, box } of placed) {
    const free = ends.findIndex((end) => end <= box.left);
    const level = free < 0 ? ends.length : free;
    ends[level] = box.right;
    element.style.setProperty("--level", level);
  }
  track.style.setProperty("--levels", ends.length);
}
