// Reading a plot's points, by mouse, keyboard or touch.
const KEY_STEPS = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };
const CAPPED = "with a slow first call or a hiccup capped";
const IN_SCOPES = { column: "scope_stats.total_ns", judged: `each kernel's time on one GPU, ${CAPPED}`, isUnread: true };
// For each kind of plot: where SQL has its times as they were measured, and what is judged in their place.
const MEASURES = {
  kernel: { column: "kernel_stats.total_ns", judged: `the time on one GPU, ${CAPPED}` },
  total: { column: "runs.kernel_ns", judged: `each watched kernel's time on one GPU, ${CAPPED}` },
  transfer: { column: "transfers.total_ns", judged: "the time of the slowest rank" },
  idle: { column: "runs.idle_ns", judged: "the idle time, or the wait for a late rank if that is longer" },
  range: IN_SCOPES,
  operator: IN_SCOPES,
  parts: { column: "shape_stats.total_ns", judged: `their time for a fixed number of launches, ${CAPPED}`, isUnread: true },
};

function valueLines(plot, slot, run) {
  const line = (label, value) => element("div", "pair", element("span", "", label), " ", element("b", "", quantity(value, plot.unit)));
  const [value, measured, measure] = [plot.values[slot], plot.measured?.[slot], MEASURES[plot.kind]];
  const baseline = line(plot.reference ?? "Baseline", plot.baselines[slot]);
  if (value == null) return [element("div", "", "Not in this run")];
  if (measured == null && !measure?.isUnread) return [line("Measured", value), baseline];
  const ranks = run.ranks > 1 ? ` over all ${run.ranks} ranks` : "";
  const sql = measured == null ? `${measure.column} can differ.` : `Measured is ${measure.column}${ranks}.`;
  const why = element("small", "why", `Judged is ${measure.judged}. ${sql}`);
  return [measured != null && line("Measured", measured), line("Judged", value), baseline, why].filter(Boolean);
}

function pointLines(plot, slot, run, spans) {
  return [
    ...revisionsOf(run).map((revision) => element("code", "", revision)),
    element("small", "", `${timeOf(run, MINUTE)} UTC`),
    ...valueLines(plot, slot, run),
    ...spans
      .filter(({ from, to }) => from <= slot && slot < to)
      .map(({ finding }) => element("small", toneOf(finding), `Finding ${finding.id}, ${finding.status}`)),
    ...(run.disturbed ? [element("small", "warning", "Disturbed: left out of baselines")] : []),
  ];
}

class Reader {
  tooltip = element("div", "tooltip idle");
  spoken = element("div", "spoken");
  steps = element("span", "steps");

  constructor(plot, shown, spans) {
    Object.assign(this, { plot, shown, spans });
    this.spoken.role = "status";
    this.show(Math.max(plot.values.findLastIndex((value) => value != null), 0));
    for (const [step, sign, label] of [[-1, "‹", "Earlier run"], [1, "›", "Later run"]]) {
      const button = element("button", "", sign);
      button.ariaLabel = label;
      button.addEventListener("click", () => this.moveTo(this.slot + step));
      this.steps.append(button);
    }
  }

  attach(chart, name) {
    this.chart = chart;
    const { over } = chart;
    over.tabIndex = 0;
    over.role = "application";
    over.ariaLabel = `Plot of ${name}. The arrow keys, Home and End read its runs.`;
    over.addEventListener("focus", () => over.matches(":focus-visible") && this.moveTo(this.slot));
    over.addEventListener("blur", () => this.hideCursor());
    over.addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.hideCursor();
      if (!(event.key in KEY_STEPS) || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      this.moveTo(this.slot + KEY_STEPS[event.key]);
    });
    for (const type of ["pointerdown", "pointermove"]) {
      over.addEventListener(type, (event) => {
        if (event.pointerType === "mouse") return;
        this.moveTo(chart.posToIdx(event.clientX - over.getBoundingClientRect().left));
      });
    }
  }

  show(slot) {
    this.slot = slot;
    this.tooltip.replaceChildren(...pointLines(this.plot, slot, this.shown[slot], this.spans));
  }

  moveTo(wanted) {
    const { chart } = this;
    const slot = Math.min(Math.max(wanted, 0), this.shown.length - 1);
    if (slot < chart.scales.x.min || slot > chart.scales.x.max) {
      chart.batch(() => chart.setScale("x", { min: 0, max: this.shown.length - 1 }));
    }
    chart.setCursor({ left: chart.valToPos(slot, "x"), top: 0 });
    const lines = [...this.tooltip.children].map((line) => line.textContent.replace(/\.$/, ""));
    this.spoken.textContent = `${lines.join(". ")}. Run ${slot + 1} of ${this.shown.length}.`;
  }

  hideCursor() {
    this.chart.setCursor({ left: -10, top: -10 });
  }

  followCursor(chart) {
    const slot = chart.cursor.idx;
    this.tooltip.classList.toggle("idle", slot == null);
    if (slot == null) return;
    this.show(slot);
    const x = chart.over.offsetLeft + chart.valToPos(slot, "x");
    const left = x > chart.width / 2 ? x - this.tooltip.offsetWidth - 12 : x + 12;
    this.tooltip.style.left = `${Math.max(left, 0)}px`;
  }
}
