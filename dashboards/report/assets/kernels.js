// The table of kernels: searching, sorting and paging it, and the addresses that keep all that.
const PAGE_ROWS = 50;
const KIND_NAMES = {
  total: "Totals", range: "Ranges", operator: "Operators", kernel: "Kernels",
  transfer: "Transfers", idle: "Idle time", metric: "Printed figures",
};
const [search, kindChoice, groupChoice, rows, count, previous, next] = [
  "search", "kind", "group", "rows", "count", "previous", "next",
].map((id) => document.getElementById(id));
const headings = new Map([...document.querySelectorAll("th[data-sort]")].map((heading) => [heading.dataset.sort, heading]));
const USUAL_SORT = hasTraces ? "share" : "ratio";
const view = { sort: USUAL_SORT, reversed: false, page: 0 };
let shownRows = new Map();
let isTyping = false;
// An address can name several groups, such as a benchmark on all its runners. They get an entry in the menu.
const several = { option: new Option("", "several"), params: {}, indices: [] };

for (const subject of data.subjects) {
  const alias = subject.kind === "total" ? "total" : "";
  subject.text = [subject.name, subject.raw_name, alias, ...subject.operators, data.groups[subject.group]].join(" ").toLowerCase();
}

function isDescending() {
  return headings.get(view.sort).matches(".number") !== view.reversed;
}

function sortSubjects(subjects) {
  const direction = isDescending() ? -1 : 1;
  // One benchmark's total leads, even where a range holds all of it. The totals of many would fill pages with 100%.
  const totalsPlace = view.sort !== "share" || view.reversed ? 0 : subjects.every((own) => own.group === subjects[0].group) ? -1 : 1;
  const section = (subject) => (subject.has_stopped ? 2 : subject.kind === "total" ? totalsPlace : 0);
  return subjects.sort((a, b) => {
    if (section(a) !== section(b)) return section(a) - section(b);
    const [x, y] = [a[view.sort], b[view.sort]];
    if (x == null || y == null) return (x == null) - (y == null);
    // Printed figures in other units cannot be ranked among times.
    const untimed = view.sort === "value" ? (a.plot.unit !== "s") - (b.plot.unit !== "s") : 0;
    return untimed || (typeof x === "string" ? x.localeCompare(y) : x - y) * direction;
  });
}

function matchingSubjects() {
  const groups = groupChoice.value === "several" ? several.indices : [Number(groupChoice.value)];
  const words = search.value.toLowerCase().split(/\s+/);
  return sortSubjects(
    data.subjects
      .filter((subject) => groupChoice.value === "" || groups.includes(subject.group))
      .filter((subject) => kindChoice.value === "" || subject.kind === kindChoice.value)
      .filter((subject) => words.every((word) => subject.text.includes(word))),
  );
}

function showSubjects() {
  const matches = matchingSubjects();
  view.page = Math.max(Math.min(view.page, Math.ceil(matches.length / PAGE_ROWS) - 1), 0);
  const first = view.page * PAGE_ROWS;
  shownRows = new Map(matches.slice(first, first + PAGE_ROWS).map((subject) => [subject, subjectRow(subject)]));
  for (const [subject, row] of shownRows) row.addEventListener("click", () => toggleHistory(row, subject));
  removePlots(rows);
  rows.replaceChildren(...shownRows.values());
  const [from, to, total] = [first + 1, first + shownRows.size, matches.length].map((n) => n.toLocaleString("en"));
  count.textContent = shownRows.size ? `${from}–${to} of ${total}` : "Nothing matches.";
  previous.disabled = first === 0;
  next.disabled = first + shownRows.size === matches.length;
  for (const [sort, heading] of headings) {
    heading.ariaSort = sort !== view.sort ? null : isDescending() ? "descending" : "ascending";
  }
}

function rememberSearch(replace = false) {
  const params = {
    q: search.value,
    kind: kindChoice.value,
    ...(groupChoice.value === "" ? {} : groupChoice.value === "several" ? several.params : groupParams(Number(groupChoice.value))),
    sort: view.sort === USUAL_SORT && !view.reversed ? null : `${view.reversed ? "-" : ""}${view.sort}`,
    page: view.page ? view.page + 1 : null,
  };
  remember("kernels", params, { replace });
}

// All that is typed in one go is one step for Back.
function changeSearch(changes, typed = false) {
  Object.assign(view, { page: 0 }, changes);
  showSubjects();
  rememberSearch(typed && isTyping);
  isTyping = typed;
}

function toggleHistory(row, subject) {
  isTyping = false;
  if (row.nextSibling?.matches(".history")) {
    closeHistory(row);
    rememberSearch();
  } else {
    openHistory(row, subject);
    remember("history", historyParams(subject));
  }
}

function restoreSearch({ q = "", kind = "", sort = "", page, benchmark, runner, variant }) {
  const [column, params] = [sort.replace(/^-/, ""), { benchmark, runner, variant }];
  const name = groupName(params);
  const indices = name ? groupIndices(params) : [];
  search.value = q;
  kindChoice.value = [...kindChoice.options].some((option) => option.value === kind) ? kind : "";
  Object.assign(several, { params, indices });
  several.option.text = name;
  if (indices.length > 1) groupChoice.add(several.option, 1);
  else several.option.remove();
  groupChoice.value = indices.length > 1 ? "several" : (indices[0] ?? "");
  Object.assign(view, {
    sort: headings.has(column) ? column : USUAL_SORT,
    reversed: headings.has(column) && sort !== column,
    page: (Number.parseInt(page) || 1) - 1,
  });
  isTyping = false;
  showSubjects();
  if (name && !indices.length) return `This page has no benchmark ${name}.`;
}

function restoreHistory({ kind, name = "", revision, ...group }) {
  const indices = groupIndices(group);
  const candidates = data.subjects.filter((own) => indices.includes(own.group) && (!kind || own.kind === kind));
  const subject =
    candidates.find((own) => own.name === name) ??
    candidates.find((own) => own.name.endsWith("…") && name.startsWith(own.name.slice(0, -1)));
  if (!subject) return `This page has no history of ${name} in ${groupName(group) || "any benchmark"}.`;
  if (!shownRows.has(subject)) {
    restoreSearch(group);
    view.page = Math.floor(matchingSubjects().indexOf(subject) / PAGE_ROWS);
  }
  isTyping = false;
  showSubjects();
  const row = shownRows.get(subject);
  openHistory(row, subject, revision);
  row.querySelector("button").focus({ preventScroll: true });
  return row;
}

function turnPage(step, pressed, other) {
  changeSearch({ page: view.page + step });
  if (pressed.disabled) other.focus();
}

for (const [kind, name] of Object.entries(KIND_NAMES)) {
  if (data.subjects.some((subject) => subject.kind === kind)) kindChoice.append(new Option(name, kind));
}
groupChoice.append(...data.groups.map((name, index) => new Option(name, index)));
for (const choice of [kindChoice, groupChoice]) choice.addEventListener("change", () => changeSearch());
search.addEventListener("input", () => changeSearch({}, true));
search.addEventListener("blur", () => (isTyping = false));
previous.addEventListener("click", () => turnPage(-1, previous, next));
next.addEventListener("click", () => turnPage(1, next, previous));
for (const [sort, heading] of headings) {
  heading.addEventListener("click", () => changeSearch({ sort, reversed: sort === view.sort && !view.reversed }));
}
onAddress("", () => restoreSearch({}));
onAddress("kernels", restoreSearch);
onAddress("history", restoreHistory);
restoreSearch({});
