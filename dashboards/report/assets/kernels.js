const PAGE_ROWS = 50;
const KIND_NAMES = {
  total: "Totals", range: "Ranges", operator: "Operators", kernel: "Kernels",
  transfer: "Transfers", idle: "Idle time", metric: "Printed figures",
};
// A ratio is of the subject's own time for the same launches, so it does not show these changes.
const NOT_IN_RATIO = ["launches", "work", "shapes", "ranks", "replaced", "new"];
const [search, kindChoice, groupChoice, rows, count, previous, next] = [
  "search", "kind", "group", "rows", "count", "previous", "next",
].map((id) => document.getElementById(id));
const headings = [...document.querySelectorAll("th[data-sort]")];
const hasTraces = data.subjects.some((subject) => subject.kind !== "metric");
const view = { sort: hasTraces ? "share" : "ratio", descending: true, page: 0 };

data.subjects.forEach((subject, index) => {
  subject.operators ??= [];
  subject.gains ??= [];
  const alias = subject.kind === "total" ? "total" : "";
  subject.text = [subject.name, subject.raw_name, alias, ...subject.operators].join(" ").toLowerCase();
  subject.findings = data.findings.filter((finding) => finding.subject === index);
});

function compareSubjects(a, b) {
  // The total leads even where a range or a kernel holds all of it.
  if (view.sort === "share" && view.descending && (a.kind === "total") !== (b.kind === "total")) {
    return a.kind === "total" ? -1 : 1;
  }
  const [x, y] = [a[view.sort], b[view.sort]];
  if (x == null || y == null) return (x == null) - (y == null);
  // Printed figures in other units cannot be ranked among times.
  const untimed = view.sort === "value" ? (a.plot.unit !== "s") - (b.plot.unit !== "s") : 0;
  return untimed || (typeof x === "string" ? x.localeCompare(y) : x - y) * (view.descending ? -1 : 1);
}

function trend({ plot }) {
  const timeline = data.timelines[plot.timeline];
  const values = plot.values.filter((value, slot) => value != null && !runs[timeline[plot.skip + slot]].disturbed);
  const [low, high] = valueRange(Math.min(...values), Math.max(...values));
  const [svg, line] = ["svg", "polyline"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  const points = values.map((value, at) => `${(100 * at) / (values.length - 1 || 1)},${(24 * (high - value)) / (high - low)}`);
  svg.setAttribute("viewBox", "0 0 100 24");
  line.setAttribute("points", points.join(" "));
  svg.append(line);
  return svg;
}

function findingLink(finding) {
  const link = element("a", `badge ${toneOf(finding)}`, `${finding.is_open ? "open" : "closed"} finding ${finding.id}`);
  link.href = `#${finding.id}`;
  return link;
}

function origin({ operators, line }, most) {
  const named = operators.slice(0, most).join(", ") + (operators.length > most ? ", …" : "");
  return [named && `in ${named}`, line && `line ${line}`].filter(Boolean).join(", ");
}

function toggleHistory(row, button, subject) {
  const opening = button.ariaExpanded !== "true";
  button.ariaExpanded = opening;
  if (!opening) {
    removePlots(row.nextSibling);
    row.nextSibling.remove();
    return;
  }
  const container = element("div", "plot");
  const cell = element(
    "td",
    "",
    container,
    element("code", "symbol", subject.raw_name ?? subject.name),
    ...[origin(subject, Infinity), ...subject.gains.map((gain) => `Gain ${gain}`)].map(
      (text) => text && element("p", "note", text),
    ),
    element("p", "actions", element("span", "note", data.groups[subject.group]), ...subject.findings.map(findingLink)),
  );
  cell.colSpan = [...row.cells].filter((other) => other.offsetWidth).length;
  row.after(element("tr", "history", cell));
  drawPlot(container, subject.plot, subject.findings);
}

function subjectRow(subject) {
  const worst = subject.findings.find((finding) => finding.is_open);
  const button = element("button", "", subject.name);
  button.ariaExpanded = false;
  button.title = subject.name;
  const ratio = subject.ratio == null ? "–" : `${subject.ratio.toFixed(2)}×`;
  const flag = NOT_IN_RATIO.includes(worst?.change) ? worst.change : ratio;
  const beside = subject.kind === "kernel" ? origin(subject, 1) : hasTraces ? subject.kind : "";
  const row = element(
    "tr",
    "subject",
    element("td", "", element("div", "name", button, beside && element("span", subject.kind === "kernel" ? "origin" : "tag", beside))),
    element("td", "wide where", data.groups[subject.group]),
    element("td", `wide trend ${worst?.severity ?? ""}`, trend(subject)),
    element("td", "number amount", quantity(subject.value, subject.plot.unit)),
    element("td", "number wide traced", subject.share == null ? "–" : `${(subject.share * 100).toFixed(1)}%`),
    element("td", "number", worst ? element("span", `badge ${worst.severity}`, flag) : ratio),
    element("td", "number wide traced", String(subject.registers ?? "–")),
  );
  row.addEventListener("click", () => toggleHistory(row, button, subject));
  return row;
}

function showSubjects(changes) {
  Object.assign(view, { page: 0 }, changes);
  const words = search.value.toLowerCase().split(/\s+/);
  const matches = data.subjects
    .filter((subject) => groupChoice.value === "" || subject.group === Number(groupChoice.value))
    .filter((subject) => kindChoice.value === "" || subject.kind === kindChoice.value)
    .filter((subject) => words.every((word) => subject.text.includes(word)))
    .sort(compareSubjects);
  const first = view.page * PAGE_ROWS;
  const page = matches.slice(first, first + PAGE_ROWS);
  removePlots(rows);
  rows.replaceChildren(...page.map(subjectRow));
  const [from, to, total] = [first + 1, first + page.length, matches.length].map((n) => n.toLocaleString("en"));
  count.textContent = page.length ? `${from}–${to} of ${total}` : "Nothing matches.";
  previous.disabled = first === 0;
  next.disabled = first + page.length === matches.length;
  for (const heading of headings) {
    heading.ariaSort = heading.dataset.sort !== view.sort ? null : view.descending ? "descending" : "ascending";
  }
}

function showTotal(total) {
  [search.value, kindChoice.value, groupChoice.value] = ["", "", total.group];
  showSubjects({ sort: "share", descending: true });
  rows.firstChild.click();
}

for (const link of document.querySelectorAll("a[data-subject]")) {
  link.addEventListener("click", () => showTotal(data.subjects[link.dataset.subject]));
}
for (const [kind, name] of Object.entries(KIND_NAMES)) {
  if (data.subjects.some((subject) => subject.kind === kind)) kindChoice.append(new Option(name, kind));
}
kindChoice.addEventListener("change", () => showSubjects());
groupChoice.append(...data.groups.map((name, index) => new Option(name, index)));
search.addEventListener("input", () => showSubjects());
groupChoice.addEventListener("change", () => showSubjects());
previous.addEventListener("click", () => showSubjects({ page: view.page - 1 }));
next.addEventListener("click", () => showSubjects({ page: view.page + 1 }));
for (const heading of headings) {
  const { sort } = heading.dataset;
  heading.addEventListener("click", () =>
    showSubjects({ sort, descending: sort === view.sort ? !view.descending : heading.matches(".number") }),
  );
}
showSubjects();
