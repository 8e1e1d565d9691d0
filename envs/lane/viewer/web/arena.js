// Draws the lane, in the game's own units. Each side is drawn in its own frame, red's mirrored.

const SMALLEST_TEXT = 11; // pixels

function arenaView() {
  const canvas = find("#arena");
  const pen = canvas.getContext("2d");
  const theme = getComputedStyle(canvas);
  const [INK, FAINT, WELL, GOLD, HEALTH, MANA, ULTIMATE] = ["ink", "faint", "well", "gold", "health", "mana", "ultimate"].map(
    (name) => theme.getPropertyValue(`--${name}`),
  );
  const halfLength = game.HALF_LENGTH + game.HERO_RADIUS;
  const halfHeight = Math.max(game.TOWER_RANGE, game.HALF_WIDTH + 1.5) + 0.5;
  canvas.style.aspectRatio = halfLength / halfHeight;
  let mirror, colour; // of the side being drawn

  function paint(path, fill, edge, width = 0.1) {
    pen.beginPath();
    path();
    Object.assign(pen, { fillStyle: fill ?? "#0000", strokeStyle: edge ?? "#0000", lineWidth: width });
    pen.fill();
    pen.stroke();
  }
  const trace = (points) => points.forEach(([x, y]) => pen.lineTo(x, y));
  const disc = (x, y, radius, ...style) => paint(() => pen.arc(x, y, radius, 0, 2 * Math.PI), ...style);
  const box = (x, y, width, height, fill) => paint(() => pen.rect(x, y, width, height), fill);
  const line = (from, to, edge, width) => paint(() => trace([from, to]), null, edge, width);

  function shape(x, corners, ...style) {
    paint(() => (trace(corners.map(([dx, y]) => [x + dx, y])), pen.closePath()), ...style);
  }

  function bar(x, y, width, height, share, fill) {
    const left = x - (mirror * width) / 2;
    box(left, y, mirror * width, height, WELL);
    box(left, y, mirror * width * share, height, fill);
  }

  function label(x, y, text, fill, size = 0.7) {
    size = Math.max(size, (SMALLEST_TEXT * 2 * halfLength) / canvas.clientWidth);
    pen.save();
    pen.translate(x, y);
    pen.scale((mirror * size) / 20, -size / 20); // browsers draw tiny fonts badly, however scaled
    Object.assign(pen, { font: `600 20px ${theme.fontFamily}`, fillStyle: fill, textAlign: "center", textBaseline: "middle" });
    pen.fillText(text, 0, 0);
    pen.restore();
  }

  function ground() {
    const road = Math.max(...game.MINION_ROWS) + 2 * game.MINION_RADIUS;
    box(-halfLength, -road, halfLength, 2 * road, "#ffffff0b");
    box(-halfLength, -halfHeight, halfLength + game.BASE_EDGE, 2 * halfHeight, `${colour}24`);
    label(game.SPAWN_X - 0.4, 0.9 - halfHeight, "base", colour, 0.6);
  }

  function structures(team) {
    if (team.tower_health > 0) {
      const alert = team.tower_anger ? GOLD : colour;
      disc(game.TOWER_X, 0, game.TOWER_RANGE, `${alert}12`, `${alert}70`, 0.06);
      const half = [[0.7, -1], [0.5, 0.5], [0.85, 0.7], [0.85, 1.4], [0.45, 1.4], [0.45, 1.1], [0.2, 1.1], [0.2, 1.4]];
      shape(game.TOWER_X, [...half, ...half.map(([x, y]) => [-x, y]).reverse()], `${colour}90`, colour);
      bar(game.TOWER_X, 1.8, 2.8, 0.28, team.tower_health / game.FULL, colour);
      disc(game.CRYSTAL_X, 0, 1.55, null, FAINT, 0.05);
    } else {
      shape(game.TOWER_X, [[-0.8, -1], [-0.5, -0.4], [0, -0.7], [0.4, -0.3], [0.8, -1]], `${FAINT}70`);
    }
    const whole = team.crystal_health > 0;
    shape(game.CRYSTAL_X, [[0, 1.3], [0.8, 0], [0, -1.3], [-0.8, 0]], whole ? `${colour}c0` : WELL, whole ? INK : FAINT, 0.07);
    bar(game.CRYSTAL_X, 1.8, 2.8, 0.28, team.crystal_health / game.FULL, colour);
  }

  function minions({ minions }) {
    game.MINION_ROWS.forEach((y, slot) => {
      if (!minions.alive[slot]) return;
      const share = minions.health[slot] / game.MINION_HEALTH;
      disc(minions.x[slot], y, 0.75 * game.MINION_RADIUS, WELL, colour, 0.07);
      disc(minions.x[slot], y, 0.75 * game.MINION_RADIUS * Math.sqrt(share), colour);
    });
  }

  function hero({ hero }, side) {
    const { x, y } = hero;
    if (hero.respawn) {
      disc(x, y, game.HERO_RADIUS, WELL, FAINT);
      return label(x, y, Math.ceil(hero.respawn / game.STEPS_PER_SECOND), INK);
    }
    if (side === match.side) disc(x, y, game.ATTACK_RANGE, null, `${INK}28`, 0.05);
    if (hero.recall) {
      disc(x, y, game.HERO_RADIUS + hero.recall / game.RECALL_STEPS, `${MANA}30`, MANA);
      label(x, y - 1.4, "recall", MANA, 0.6);
    }
    disc(x, y, game.HERO_RADIUS, colour, INK, 0.12);
    if (side === match.side) label(x, y - 0.04, "A", WELL, 1);
    bar(x, y + 1.25, 2.2, 0.26, hero.health / game.FULL, HEALTH);
    bar(x, y + 1.05, 2.2, 0.14, hero.mana / game.FULL, MANA);
  }

  function effects({ hero, events, bolt, blast, tally }) {
    if (events.attacked && !hero.respawn) {
      line([hero.x, hero.y], [events.attack_x, events.attack_y], events.crit ? GOLD : INK, events.crit ? 0.24 : 0.1);
    }
    if (events.tower_shot) line([game.TOWER_X, 1.2], [events.shot_x, events.shot_y], colour, 0.22);
    if (bolt.timer) {
      line([bolt.x - bolt.vx, bolt.y - bolt.vy], [bolt.x, bolt.y], `${colour}a0`, 0.34);
      disc(bolt.x, bolt.y, 0.28, INK);
    }
    if (blast.timer || events.blast_landed) {
      const fallen = 1 - blast.timer / game.ULTIMATE_DELAY;
      disc(blast.x, blast.y, game.ULTIMATE_RADIUS, `${ULTIMATE}${blast.timer ? "20" : "90"}`, ULTIMATE);
      disc(blast.x, blast.y, game.ULTIMATE_RADIUS * fallen, `${colour}28`, colour, 0.06);
    }
    if (tally.last_hit) label(hero.x, hero.y + 2.1, "+gold", GOLD);
  }

  /** Move units part of the way to the next frame, unless they jump there. */
  function glide(team, next, share) {
    const toward = (from, to) => (Math.abs(to - from) < game.FLASH_DISTANCE / 2 ? from + share * (to - from) : from);
    for (const part of ["hero", "bolt"]) {
      for (const axis of "xy") team[part][axis] = toward(team[part][axis], next[part][axis]);
    }
    team.minions.x = team.minions.x.map((x, slot) => (next.minions.alive[slot] ? toward(x, next.minions.x[slot]) : x));
  }

  return (time) => {
    const frame = Math.floor(time);
    const [teams, next] = [teamsAt(frame), teamsAt(Math.ceil(time))];
    teams.forEach((team, side) => glide(team, next[side], time - frame));

    canvas.width = canvas.clientWidth * devicePixelRatio; // which also clears it
    canvas.height = (canvas.width * halfHeight) / halfLength;
    const scale = canvas.width / (2 * halfLength);
    pen.lineCap = pen.lineJoin = "round";
    for (const layer of [ground, structures, minions, effects, hero]) {
      teams.forEach((team, side) => {
        [mirror, colour] = [1 - 2 * side, theme.getPropertyValue(`--${game.SIDES[side]}`)];
        pen.setTransform(mirror * scale, 0, 0, -scale, canvas.width / 2, canvas.height / 2);
        layer(team, side);
      });
    }
    if (frame === STEPS) label(0, halfHeight - 1.3, outcome(), INK, 1.4);
  };
}
