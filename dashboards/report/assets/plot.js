const PLOT_HEIGHT = 204;
const charts = new Map();
const plottedRuns = data.runs.map(([position, revision, seconds, disturbed, ranks, revisions]) => (
  { position, revision, seconds, disturbed, ranks, revisions }
));

function revisionsOf(run) {
  return run.revisions ? Object.entries(run.revisions).map((pair) => pair.join("=")) : [run.revision];
}

function runsOf(plot) {
  return data.timelines[plot.timeline].slice(plot.skip).map((index) => plottedRuns[index]);
}

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function isLasting(finding) {
  return finding.status === "open" || finding.status === "acknowledged";
}

function toneOf(finding) {
  return finding.status === "open" ? finding.severity : "muted";
}

// Leaves room around the line, and at least 10% of the level, so that noise looks like noise.
function valueRange(low, high) {
  const margin = Math.max((high - low) * 0.18, Math.abs(high) * 0.05) || 1;
  return [low >= 0 ? Math.max(0, low - margin) : low - margin, high + margin];
}

function spansOf(findings, shown) {
  const slotAt = (position) => {
    const slot = shown.findIndex((run) => run.position >= (position ?? Infinity));
    return slot < 0 ? shown.length : slot;
  };
  return findings
    .map((finding) => {
      const from = slotAt(finding.start);
      const lasts = isLasting(finding) || finding.end != null;
      return { finding, from, to: slotAt(lasts ? finding.end : finding.start + 1) };
    })
    .filter(({ from, to }) => from < to);
}

function drawSpans(chart, spans) {
  const { ctx, bbox } = chart;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  for (const { finding, from, to } of spans) {
    const [left, right] = [from, to].map((slot) => chart.valToPos(slot - 0.5, "x", true));
    ctx.fillStyle = colour(toneOf(finding));
    ctx.globalAlpha = 0.09;
    ctx.fillRect(left, bbox.top, right - left, bbox.height);
    ctx.globalAlpha = 0.7;
    ctx.fillRect(left, bbox.top, devicePixelRatio, bbox.height);
  }
  ctx.restore();
}

function legend(plot, shown, spans) {
  const tones = new Map(spans.map(({ finding }) => [`${finding.status} finding`, toneOf(finding)]));
  const sampled = shown.length > 0 && shown.at(-1).position - shown[0].position >= shown.length;
  return element(
    "div",
    "legend",
    element("span", "key measured", plot.label ?? (MEASURES[plot.kind] ? "judged time" : ["measured", plot.unit].filter(Boolean).join(", "))),
    element("span", "key baseline", plot.reference ?? "baseline"),
    ...[...tones].map(([name, tone]) => element("span", `key span ${tone}`, name)),
    shown.some((run, slot) => run.disturbed && plot.values[slot] != null) && element("span", "key disturbed", "disturbed run"),
    sampled && element("span", "", "some runs are skipped"),
  );
}

// `name` is for screen readers. The cursor starts at `revision`, if the plot has it.
function drawPlot(container, plot, findings, name, revision) {
  const shown = runsOf(plot);
  const spans = spansOf(findings, shown);
  const reader = new Reader(plot, shown, spans);
  const start = shown.findLastIndex((run) => [run.revision, revisionsOf(run).join(" ")].includes(revision));
  const axis = { stroke: () => colour("muted"), font: "11px system-ui, sans-serif", ticks: { show: false } };
  const steady = plot.values.map((value, slot) => (shown[slot].disturbed ? null : value));
  // One disturbed run sits at the plot's edge, so that it does not flatten the rest. Several in a row set the scale.
  const isLone = (slot) => shown[slot].disturbed && !shown[slot - 1]?.disturbed && !shown[slot + 1]?.disturbed;
  const scaled = [...plot.values.filter((_, slot) => !isLone(slot)), ...plot.baselines].filter((value) => value != null);
  const [low, high] = scaled.length ? valueRange(Math.min(...scaled), Math.max(...scaled)) : [0, 1];
  const disturbed = plot.values.map((value, slot) =>
    shown[slot].disturbed && value != null ? Math.min(Math.max(value, low), high) : null,
  );
  const accent = () => colour("accent");
  const options = {
    width: container.clientWidth,
    height: PLOT_HEIGHT,
    padding: [8, 16, 0, 0],
    legend: { show: false },
    cursor: {
      y: false,
      dataIdx: (_, __, slot) => slot, // or the dot would jump to a neighbour of a disturbed run
      points: { size: 7, fill: (chart, series) => chart.series[series].stroke() },
    },
    scales: {
      x: { time: false, range: (_, first, last) => (shown.length === 1 ? [-1, 1] : [Math.floor(first + 0.5) - 0.5, Math.ceil(last - 0.5) + 0.5]) },
      y: { range: [low, high] },
    },
    axes: [
      { ...axis, size: 42, grid: { show: false }, values: () => [] },
      {
        ...axis,
        size: 62,
        space: 26,
        grid: { stroke: () => colour("line"), width: 1 },
        values: (_, values) => values.map((value) => quantity(value, plot.unit === "s" ? "s" : "")),
      },
    ],
    series: [
      {},
      { stroke: () => colour("muted"), width: 1.25, dash: [5, 4], points: { show: false } },
      {
        stroke: accent,
        width: 1.75,
        points: { fill: accent, size: 4, space: 12, filter: (_, __, show) => (show ? null : loneSlots(steady)) },
      },
      { stroke: () => colour("warning"), paths: () => null, points: { show: true, size: 7, width: 1.5, fill: () => colour("card") } },
    ],
    hooks: {
      drawClear: [(chart) => drawSpans(chart, spans)],
      draw: [ticksOf(shown)],
      ready: [() => start >= 0 && reader.moveTo(start)],
      setCursor: [(chart) => reader.followCursor(chart)],
    },
  };
  // The line passes over a disturbed run (undefined), and breaks where the subject did not run (null).
  const line = steady.map((value, slot) => (shown[slot].disturbed ? undefined : value));
  const chart = new uPlot(options, [shown.map((_, slot) => slot), plot.baselines, line, disturbed], container);
  reader.attach(chart, name);
  container.append(element("div", "below", legend(plot, shown, spans), reader.steps), reader.tooltip, reader.spoken);
  charts.set(container, chart);
  resizing.observe(container);
}

function loneSlots(values) {
  return values.flatMap((value, slot) => (value != null && (values[slot - 1] ?? values[slot + 1]) == null ? slot : []));
}

function removePlots(parent) {
  for (const container of parent.querySelectorAll(".plot")) {
    resizing.unobserve(container);
    charts.get(container).destroy();
    charts.delete(container);
  }
}

const resizing = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.clientWidth) charts.get(target).setSize({ width: target.clientWidth, height: PLOT_HEIGHT });
  }
});

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const chart of charts.values()) chart.redraw(true, true);
});
