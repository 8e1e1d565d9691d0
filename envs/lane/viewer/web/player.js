// Keeps the time, and turns buttons and keys into changes of it.

const SPEEDS = [0.25, 0.5, 1, 2, 4, 8];
const player = { time: 0, playing: false, speed: SPEEDS.indexOf(1), frame: null, tick: null };
const drawArena = arenaView();
const panels = [showScoreboard, showDecision, timelineView(seek), momentsView(seek), eventsView(seek), showPosition];

function showPosition(frame) {
  find("#scrubber").value = frame;
  find("#position").textContent = `step ${frame} of ${STEPS}`;
  find("#code-step").textContent = Math.min(frame, STEPS - 1);
}

function show(time) {
  player.time = Math.min(Math.max(time, 0), STEPS);
  drawArena(player.time);
  if (player.frame === Math.floor(player.time)) return;
  player.frame = Math.floor(player.time);
  panels.forEach((panel) => panel(player.frame));
}

/** Pause at a frame. The address then names it, so that a link can point to one moment. */
function seek(frame) {
  player.playing = false;
  cancelAnimationFrame(player.tick);
  find("#play").textContent = "Play";
  show(frame);
  clearTimeout(player.naming); // browsers refuse a flood of address changes
  player.naming = setTimeout(() => history.replaceState(null, "", `#${player.frame}`), 200);
}

function togglePlay() {
  if (player.playing) return seek(player.frame);
  if (player.frame === STEPS) show(0);
  player.playing = true;
  find("#play").textContent = "Pause";
  let before;
  player.tick = requestAnimationFrame(function advance(now) {
    const seconds = Math.min((now - (before ?? now)) / 1000, 0.25); // a hidden tab gets no frames
    before = now;
    show(player.time + seconds * game.STEPS_PER_SECOND * SPEEDS[player.speed]);
    if (player.frame === STEPS) seek(STEPS);
    else player.tick = requestAnimationFrame(advance);
  });
}

function setSpeed(index) {
  player.speed = Math.min(Math.max(index, 0), SPEEDS.length - 1);
  find("#speed").textContent = `${SPEEDS[player.speed]}×`;
}

/** Ultimates follow each other in time. The best and the worst decisions go by rank. */
function nextMoment(kind) {
  const steps = match.moments.filter((moment) => moment.kind === kind).map(({ step }) => step);
  const next = kind === "ultimate" ? steps.find((step) => step > player.frame) : steps[steps.indexOf(player.frame) + 1];
  if (steps.length) seek(next ?? steps[0]);
}

const stride = (event) => (event.shiftKey ? game.STEPS_PER_SECOND : 1);
const KEYS = {
  " ": togglePlay,
  arrowleft: (event) => seek(player.frame - stride(event)),
  arrowright: (event) => seek(player.frame + stride(event)),
  home: () => seek(0),
  end: () => seek(STEPS),
  b: () => nextMoment("best"),
  w: () => nextMoment("worst"),
  u: () => nextMoment("ultimate"),
  "+": () => setSpeed(player.speed + 1),
  "=": () => setSpeed(player.speed + 1),
  "-": () => setSpeed(player.speed - 1),
};

addEventListener("keydown", (event) => {
  const action = KEYS[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action(event);
});
// Firefox presses a focused button when the space bar comes up, whatever its way down did.
addEventListener("keyup", (event) => event.key === " " && event.preventDefault());
addEventListener("resize", () => drawArena(player.time));
find("#play").onclick = togglePlay;
find("#back").onclick = KEYS.arrowleft;
find("#forward").onclick = KEYS.arrowright;
find("#speed").onclick = () => setSpeed((player.speed + 1) % SPEEDS.length);
find("#scrubber").max = STEPS;
find("#scrubber").oninput = (event) => seek(event.target.valueAsNumber);
// The slider jumps to a finger at once, so it goes back if the browser takes the touch for a scroll.
find("#scrubber").onpointerdown = () => (player.beforeTouch = player.frame);
find("#scrubber").onpointercancel = () => seek(player.beforeTouch);
find("#result").textContent = `${outcome()} at ${clock(STEPS)}`;
setSpeed(player.speed);

const linkedFrame = () => parseInt(location.hash.slice(1)) || 0;
addEventListener("hashchange", () => seek(linkedFrame()));
show(linkedFrame());
