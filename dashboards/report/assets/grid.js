const grid = JSON.parse(document.getElementById("grid-data").textContent);
const [gridCard, gridCells, gridReading] = ["grid", "cells", "cell-reading"].map((id) => document.getElementById(id));
const SHADE_RATIOS = [1.03, 1.1, 1.3];
const DATE_LABEL_PIXELS = 76;
const gridView = { rows: [], lines: [], row: 0, column: grid.nights.length - 1 };

function shadeOf(cell) {
  if (!cell) return "missing";
  const [, ratio, doubt] = cell;
  if (doubt) return doubt === "disturbed" ? doubt : "unjudged";
  const size = Math.max(ratio ?? 1, 1 / (ratio ?? 1));
  const steps = SHADE_RATIOS.filter((least) => size >= least).length;
  return steps ? `${ratio > 1 ? "slower" : "faster"}${steps}` : "level";
}

function incidentAt(row, column) {
  return row.spans.find(([first, last]) => first <= column && column <= last)?.[2];
}

function cellAddress(row, column) {
  const incident = incidentAt(row, column);
  if (incident) return `#${incident}`;
  const [benchmark, runner, variant] = row.group;
  const group = { benchmark, runner, variant: variant === "default" ? null : variant };
  if (!row.has_total) return address("kernels", group);
  return address("history", { ...group, kind: "total", name: "kernel time", revision: grid.revisions[row.cells[column][0]] });
}

function gridLine(row) {
  const [benchmark, , variant] = row.group;
  const label = element("a", "grid-label", variant === "default" ? benchmark : `${benchmark} [${variant}]`);
  Object.assign(label, { href: address("benchmarks", { benchmark }), title: label.textContent, tabIndex: -1 });
  const cells = row.cells.map((cell, column) => {
    const node = element(cell ? "a" : "i", shadeOf(cell));
    if (cell) Object.assign(node, { href: cellAddress(row, column), tabIndex: -1 });
    if (row.spans.some(([first]) => first === column)) node.classList.add("onset");
    return node;
  });
  return element("div", "grid-line", label, ...cells);
}

// Counted back from the latest night. Each date stands at its night's first column.
function dateLine(runner, cellWidth) {
  const room = Math.ceil(DATE_LABEL_PIXELS / cellWidth);
  const line = element("div", "grid-line dates", element("b", "grid-label", runner));
  const labels = [];
  for (let column = grid.nights.length - 1, free = column; column >= 0; column--) {
    if (column > free || grid.nights[column - 1] === grid.nights[column]) continue;
    const label = element("span", "", grid.nights[column].slice(5));
    label.style.gridColumn = column + 2;
    labels.unshift(label);
    free = column - room;
  }
  line.append(...labels);
  return line;
}

function drawGrid(isChosen) {
  const rows = grid.rows.filter((row) => isChosen(row.group));
  gridCard.hidden = !rows.length || !grid.nights.length;
  if (rows.length === gridView.rows.length && rows.every((row, at) => row === gridView.rows[at])) return;
  Object.assign(gridView, { rows, lines: rows.map(gridLine), row: 0 });
  gridCells.style.setProperty("--columns", grid.nights.length);
  gridCard.style.setProperty("--longest-label", Math.max(0, ...gridView.lines.map((line) => line.firstChild.textContent.length)));
  gridCells.classList.toggle("few", rows.length <= 12);
  gridCells.classList.toggle("many", rows.length > 40);
  gridCells.replaceChildren(...gridView.lines.slice(0, 1));
  const cellWidth = gridView.lines[0]?.lastChild.offsetWidth || 1;
  gridCells.replaceChildren(
    ...gridView.lines.flatMap((line, at) => (rows[at].group[1] === rows[at - 1]?.group[1] ? [line] : [dateLine(rows[at].group[1], cellWidth), line])),
  );
  gridCells.parentElement.scrollLeft = gridCells.scrollWidth;
}

function cellText(cell, hasTotal) {
  if (!cell) return "No run";
  const [, ratio, doubt] = cell;
  const size = ratio == null ? null : `${hasTotal ? "Kernel time" : "Mean of its figures"}: ${ratio.toFixed(2)}× the baseline`;
  return [size, doubt && `(${doubt})`].filter(Boolean).join(" ") || "No baseline yet";
}

function readCell(at, column) {
  const [row, node] = [gridView.rows[at], gridView.lines[at].children[column + 1]];
  const [cell, incident] = [row.cells[column], incidentAt(row, column)];
  Object.assign(gridView, { row: at, column });
  stopReading();
  node.classList.add("read");
  gridReading.hidden = false;
  gridReading.replaceChildren(
    element("b", "", `${gridView.lines[at].firstChild.textContent} on ${row.group[1]}`),
    element("span", "note", grid.nights[column], cell && " · ", cell && element("code", "", grid.revisions[cell[0]])),
    element("span", "", cellText(cell, row.has_total)),
    (cell && incident && element("span", "note", `Incident: ${document.querySelector(`#${incident} .title`).textContent}`)) || "",
  );
  const [card, box] = [gridCard.getBoundingClientRect(), node.getBoundingClientRect()];
  const left = Math.min(box.left - card.left - 20, card.width - gridReading.offsetWidth - 4);
  const fitsBelow = box.bottom + gridReading.offsetHeight + 12 < innerHeight;
  gridReading.style.left = `${Math.max(left, 4)}px`;
  gridReading.style.top = `${(fitsBelow ? box.bottom + 8 : box.top - gridReading.offsetHeight - 8) - card.top}px`;
}

function stopReading() {
  gridReading.hidden = true;
  gridCells.querySelector(".read")?.classList.remove("read");
}

function readPointedCell({ target }) {
  const at = gridView.lines.indexOf(target.parentElement);
  const column = at < 0 ? -1 : [...target.parentElement.children].indexOf(target) - 1;
  if (column < 0) stopReading();
  else readCell(at, column);
}

function moveInGrid(event) {
  const { row, column, lines } = gridView;
  if (event.key === "Enter") return lines[row].children[column + 1].click();
  if (event.key === "Escape") return stopReading();
  const moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1], Home: [0, -Infinity], End: [0, Infinity] };
  if (!moves[event.key] || event.altKey || event.metaKey) return;
  event.preventDefault();
  const within = (index, length) => Math.min(Math.max(index, 0), length - 1);
  const [down, right] = moves[event.key];
  showCell(within(row + down, lines.length), within(column + right, grid.nights.length));
}

function showCell(at, column) {
  gridView.lines[at].children[column + 1].scrollIntoView({ block: "nearest", inline: "nearest" });
  readCell(at, column);
}

// A finger cannot hover, so its first tap reads a cell and the second follows it.
let isFirstTap = false;
gridCells.addEventListener("pointerdown", (event) => {
  isFirstTap = event.pointerType === "touch" && !event.target.matches(".read, .grid-label");
});
gridCells.addEventListener("click", (event) => {
  if (!isFirstTap) return;
  isFirstTap = false;
  event.preventDefault();
  event.stopPropagation();
  readPointedCell(event);
});
gridCells.addEventListener("pointermove", (event) => event.pointerType === "touch" || event.target.matches(".read") || readPointedCell(event));
gridCells.addEventListener("pointerleave", (event) => event.pointerType === "touch" || stopReading());
gridCells.addEventListener("keydown", moveInGrid);
gridCells.addEventListener("focus", () => gridCells.matches(":focus-visible") && showCell(gridView.row, gridView.column));
gridCells.addEventListener("blur", stopReading);
