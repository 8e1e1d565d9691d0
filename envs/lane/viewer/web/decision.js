// What the agent thought of each choice of each head: its probability, or its Q-value.

// The move head is laid out as a compass, which points the way that the hero goes on the screen.
function compass(index) {
  const [dx, dy] = [Math.sign(game.MOVE_X[index]) * (1 - 2 * match.side), Math.sign(game.MOVE_Y[index])];
  return { arrow: "↖↑↗←•→↙↓↘"[3 * (1 - dy) + 1 + dx], gridArea: `${2 - dy} / ${2 + dx}` };
}

function showDecision(frame) {
  const step = Math.min(frame, STEPS - 1);
  const heads = Object.entries(game.HEADS).map(([head, names], column) => {
    const ofHead = (joined) => joined.slice(game.MASK_STARTS[column]).slice(0, names.length);
    const scores = ofHead(match.scores[step]);
    const legal = ofHead(match.mask[step]);
    const legalScores = scores.filter((_, index) => legal[index]);
    const [low, high] = [Math.min(...legalScores), Math.max(...legalScores)];
    // Q-values differ little beside their size, so their bars span only the head's own range.
    const share = (score) => (match.scoresAreQ ? (high > low ? 0.05 + (0.95 * (score - low)) / (high - low) : 1) : score);
    const text = (score) => (match.scoresAreQ ? fixed(score, 3) : `${fixed(100 * score, 0)}%`);

    const choices = names.map((name, index) => {
      const state = !legal[index] ? "illegal" : index === match.action[step][column] ? "chosen" : "";
      const { arrow, gridArea = "" } = column === game.MOVE ? compass(index) : {};
      return make(
        `div.choice.${state}`,
        { title: `${words(name)}${legal[index] ? "" : " (illegal)"}`, style: { gridArea } },
        make("i", { style: { width: percent(legal[index] && share(scores[index])) } }),
        make("span.name", {}, arrow ?? words(name)),
        make("span.score", {}, legal[index] ? text(scores[index]) : "×"),
      );
    });
    return make(`div.head.${head}`, {}, make("h3", {}, head), make("div.choices", {}, ...choices));
  });
  find("#decision-step").textContent = step;
  find("#heads").replaceChildren(...heads);
  find("#decision").classList.toggle("over", frame === STEPS);
}
