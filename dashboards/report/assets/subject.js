// One subject in the table of kernels: its row, and its history beneath that.
// A ratio is of the subject's own time for the same launches, so it does not show these changes.
const NOT_IN_RATIO = ["launches", "work", "shapes", "ranks", "replaced", "new", "vanished"];
const TONES_WORST_FIRST = ["critical", "warning", "info", "muted"];
const LONG_SILENCE_SECONDS = 8 * 86400; // behind the store's newest run: a weekly benchmark is not yet silent
const hasTraces = data.subjects.some((subject) => subject.kind !== "metric");

data.subjects.forEach((subject, index) => {
  subject.operators ??= [];
  subject.gains ??= [];
  subject.findings = data.findings.filter((finding) => finding.subject === index);
  const rank = (finding) => TONES_WORST_FIRST.indexOf(toneOf(finding));
  [subject.worst] = subject.findings.filter(isLasting).sort((a, b) => rank(a) - rank(b));
  if (subject.worst?.change === "gap") subject.ratio = subject.worst.ratio;
});

function lastRunOf({ plot }) {
  return runsOf(plot)[plot.values.findLastIndex((value) => value != null)];
}

function trend({ plot }) {
  const shown = runsOf(plot);
  const values = plot.values.filter((value, slot) => value != null && !shown[slot].disturbed);
  const [low, high] = valueRange(Math.min(...values), Math.max(...values));
  const [svg, line] = ["svg", "polyline"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  const points = values.map((value, at) => `${(100 * at) / (values.length - 1 || 1)},${(24 * (high - value)) / (high - low)}`);
  svg.setAttribute("viewBox", "0 0 100 24");
  svg.ariaHidden = true;
  line.setAttribute("points", points.join(" "));
  svg.append(line);
  return svg;
}

function origin({ operators, line }, most) {
  const named = operators.slice(0, most).join(", ") + (operators.length > most ? ", …" : "");
  return [named && `in ${named}`, line && `line ${line}`].filter(Boolean).join(", ");
}

function ratioOf({ ratio, worst }) {
  const text = ratio == null ? "–" : `${ratio.toFixed(2)}×`;
  if (!worst) return text;
  const flag = worst.change === "gap" ? `gap ${text}` : NOT_IN_RATIO.includes(worst.change) ? worst.change : text;
  const badge = element("span", `badge ${toneOf(worst)}`, flag);
  badge.title = `Finding ${worst.id}, ${worst.status}`;
  return badge;
}

function subjectRow(subject) {
  const button = element("button", "", ...subject.name.split(/(?<=::|_)(?!_)/).flatMap((word) => [word, element("wbr")]));
  button.ariaExpanded = false;
  button.title = subject.name;
  const beside = subject.kind === "kernel" ? origin(subject, 1) : hasTraces ? subject.kind : "";
  const last = lastRunOf(subject);
  const isPast = last && (subject.has_stopped || plottedRuns.at(-1).seconds - last.seconds > LONG_SILENCE_SECONDS);
  const lastRan = isPast && `last ran ${timeOf(last, DAY)}`;
  const name = element(
    "div",
    "name",
    button,
    beside && element("span", subject.kind === "kernel" ? "origin" : "tag", beside),
    lastRan && element("span", "tag last", lastRan),
  );
  return element(
    "tr",
    isPast ? "subject stopped" : "subject",
    element("td", "", name, element("div", "beneath", data.groups[subject.group], lastRan && element("div", "", lastRan))),
    element("td", "wide where", data.groups[subject.group]),
    element("td", `wide trend ${subject.worst ? toneOf(subject.worst) : isPast ? "muted" : ""}`, trend(subject)),
    element("td", "number amount", quantity(subject.value, subject.plot.unit)),
    element("td", "number wide traced", subject.share == null ? "–" : `${(subject.share * 100).toFixed(1)}%`),
    element("td", "number", ratioOf(subject)),
    element("td", "number wide traced", String(subject.registers ?? "–")),
  );
}

function findingLink(finding) {
  const link = element("a", `badge ${toneOf(finding)}`, `${finding.status} finding ${finding.id}`);
  link.href = `#${finding.id}`;
  return link;
}

function historyParams(subject) {
  return { ...groupParams(subject.group), kind: subject.kind, name: subject.name };
}

function openHistory(row, subject, revision) {
  // A gap is no change in the subject's own history, so it has a plot of its own.
  const gaps = subject.findings.filter((finding) => finding.change === "gap" && isLasting(finding));
  const [own, ...others] = [subject, ...gaps].map(() => element("div", "plot"));
  const last = lastRunOf(subject);
  const lastRan = last && `${subject.has_stopped ? "It no longer runs. " : ""}Last ran on ${timeOf(last, DAY)}, at ${last.revision}.`;
  const link = element("a", "", "Link to this history");
  link.href = address("history", historyParams(subject));
  const cell = element(
    "td",
    "",
    own,
    ...gaps.flatMap((gap, at) => [element("h3", "", `Gap to ${gap.plot.reference}: ${gap.ratio.toFixed(2)}×`), others[at]]),
    element("code", "symbol", subject.raw_name ?? subject.name),
    ...[origin(subject, Infinity), lastRan, ...subject.gains.map((gain) => `Gain ${gain}`)].map(
      (text) => text && element("p", "note", text),
    ),
    element("p", "actions", element("span", "note", data.groups[subject.group]), ...subject.findings.map(findingLink), link),
  );
  cell.colSpan = row.cells.length;
  row.querySelector("button").ariaExpanded = true;
  row.after(element("tr", "history", cell));
  drawPlot(own, subject.plot, subject.findings.filter((finding) => finding.change !== "gap"), subject.name, revision);
  gaps.forEach((gap, at) => drawPlot(others[at], gap.plot, [gap], `${subject.name} against ${gap.plot.reference}`));
}

function closeHistory(row) {
  row.querySelector("button").ariaExpanded = false;
  removePlots(row.nextSibling);
  row.nextSibling.remove();
}
