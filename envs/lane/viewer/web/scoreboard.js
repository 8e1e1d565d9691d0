// The clock, and each hero's health, mana, cooldowns and score.

function showScoreboard(frame) {
  const cooldowns = { bolt: game.BOLT_COOLDOWN, ultimate: game.ULTIMATE_COOLDOWN, flash: game.FLASH_COOLDOWN };
  const gauge = (kind, share, text) =>
    make(`span.gauge.${kind}`, {}, make("i", { style: { width: percent(share) } }), make("span", {}, text));

  find("#clock").textContent = clock(frame);
  teamsAt(frame).forEach(({ hero, totals }, side) => {
    const scores = { kills: totals.kill, "last hits": totals.last_hit, gold: hero.gold };
    find(`.team.${game.SIDES[side]}`).replaceChildren(
      make("b.name", { title: match.names[side] }, match.names[side]),
      make("div.scores", {}, ...Object.entries(scores).map(([name, score]) => make("span", {}, `${name} `, make("b", {}, score)))),
      make(
        "div.gauges",
        {},
        gauge("health", hero.health / game.FULL, `health ${Math.ceil(hero.health)}`),
        gauge("mana", hero.mana / game.FULL, `mana ${Math.floor(hero.mana)}`),
        ...Object.entries(cooldowns).map(([skill, steps]) => {
          const left = hero[`${skill}_cooldown`];
          return gauge(left ? "cooling" : "ready", 1 - left / steps, skill);
        }),
      ),
    );
  });
}
