// Keeps the time, and turns buttons and keys into changes of it.

const SPEEDS = [0.25, 0.5, 1, 2, 4, 8];
const player = { time: 0, playing: false, speed: SPEEDS.indexOf(1), frame: null, tick: null };
const drawArena = arenaView();
const showWhatIf = whatIfView();
const scrubWith = scrubbing({ player, show, pause, play, seek });
const panels = [showScoreboard, showDecision, timelineView(seek, pick, scrubWith), momentsView(pick), eventsView(seek), showPosition];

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

function pause() {
  player.playing = false;
  cancelAnimationFrame(player.tick);
  find("#play").textContent = "Play";
}

/** Come to rest at a frame. The address then names it, so that a link can point to one moment. */
function seek(frame) {
  pause();
  show(frame);
  showWhatIf(player.frame); // only at rest: its height changes, which would shake a moving page
  clearTimeout(player.naming); // browsers refuse a flood of address changes
  player.naming = setTimeout(() => history.replaceState(null, "", `#${player.frame}`), 200);
}

/** Go to a key moment, and bring its verdict into view. */
function pick(step) {
  seek(step);
  const answer = find("#answer");
  answer.style.scrollMarginTop = `${find("#stage").offsetHeight}px`;
  answer.scrollIntoView({ block: "nearest" });
}

const togglePlay = () => (player.playing ? seek(player.frame) : play());

function play() {
  if (player.frame === STEPS) show(0);
  showWhatIf(null);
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

/** Ultimates follow each other in time. The best and the worst surprises go by rank. */
function nextMoment(kind) {
  const steps = match.moments.filter((moment) => moment.kind === kind).map(({ step }) => step);
  const next = kind === "ultimate" ? steps.find((step) => step > player.frame) : steps[steps.indexOf(player.frame) + 1];
  if (steps.length) pick(next ?? steps[0]);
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
scrubWith(find("#slider"));
find("#result").textContent = `${outcome()} at ${clock(STEPS)}`;
setSpeed(player.speed);

const linkedFrame = () => parseInt(location.hash.slice(1)) || 0;
addEventListener("hashchange", () => seek(linkedFrame()));
show(linkedFrame());
showWhatIf(player.frame);
