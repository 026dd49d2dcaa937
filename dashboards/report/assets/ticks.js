// The labels under a plot: a revision and a date each, chosen so that they differ.
const TICK_CHARACTERS = 18;
const TICK_CHARACTER_WIDTH = 6.4;
const TICK_GAP = 16;
const [DAY, MINUTE, SECOND] = [10, 16, 19]; // lengths of an ISO time

function timeOf(run, length) {
  return new Date(run.seconds * 1000).toISOString().slice(0, length).replace("T", " ");
}

function mostVaried(candidates) {
  const counts = candidates.map((texts) => new Set(texts).size);
  return candidates[counts.indexOf(Math.max(...counts))];
}

// Of several named revisions, the one that changes most often.
function changingRevisions(shown) {
  const names = [...new Set(shown.flatMap((run) => Object.keys(run.revisions ?? {})))];
  const named = names.map((name) => shown.map((run) => run.revisions?.[name] ?? run.revision));
  return mostVaried([shown.map((run) => run.revision), ...named]);
}

// Long revisions keep the stretch that tells most of them apart, from the start of a word if that does as well.
function tellingParts(revisions) {
  const longest = revisions.reduce((a, b) => (b.length > a.length ? b : a));
  if (longest.length <= TICK_CHARACTERS) return revisions;
  const offsets = Array.from(longest, (_, offset) => offset);
  const starts = offsets.filter((offset) => offset === 0 || /[^a-z0-9]/i.test(longest[offset - 1]));
  const firstDifference = offsets.find((at) => revisions.some((own) => own[at] !== longest[at])) ?? 0;
  const start = starts.findLast((offset) => offset <= firstDifference);
  const cut = (text, offset) => {
    if (text.length <= TICK_CHARACTERS) return text;
    const rest = (offset ? "…" : "") + text.slice(offset);
    return rest.length <= TICK_CHARACTERS ? rest : `${rest.slice(0, TICK_CHARACTERS - 1)}…`;
  };
  const choices = [...starts.filter((offset) => offset <= start), firstDifference, ...offsets];
  return mostVaried(choices.map((offset) => revisions.map((text) => cut(text, offset))));
}

// From the latest run back, as many as fit between `leftmost` and `rightmost`. Equal ones get their time of day.
function chooseTicks(shown, labels, slots, positionOf, [leftmost, rightmost]) {
  let ticks;
  for (const length of [DAY, MINUTE, SECOND]) {
    const width = Math.max(length, ...labels.map((label) => label.length)) * TICK_CHARACTER_WIDTH;
    ticks = [];
    for (const slot of slots.toReversed()) {
      const x = positionOf(slot);
      const isClear = !ticks.length || ticks[0].x - x >= width + TICK_GAP;
      if (isClear && x - width / 2 >= leftmost && x + width / 2 <= rightmost) {
        ticks.unshift({ x, revision: labels[slot], time: timeOf(shown[slot], length) });
      }
    }
    if (new Set(ticks.map(({ revision, time }) => revision + time)).size === ticks.length) break;
  }
  return ticks;
}

// Returns the hook that draws them, whenever the plot is drawn.
function ticksOf(shown) {
  const labels = tellingParts(changingRevisions(shown));
  const row = element("div", "ticks");
  row.ariaHidden = true;
  return (chart) => {
    const { min, max } = chart.scales.x;
    const slots = [...shown.keys()].filter((slot) => min <= slot && slot <= max);
    const left = chart.bbox.left / uPlot.pxRatio;
    const ticks = chooseTicks(shown, labels, slots, (slot) => chart.valToPos(slot, "x"), [-left, chart.width - left]);
    row.replaceChildren(
      ...ticks.map(({ x, revision, time }) => {
        const tick = element("div", "tick", element("span", "", revision), element("span", "", time));
        tick.style.left = `${x}px`;
        return tick;
      }),
    );
    chart.over.append(row);
  };
}
