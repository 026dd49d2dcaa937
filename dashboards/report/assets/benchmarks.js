const MOST_CALM_ROWS = 12;
const benchmarkRows = [...document.querySelectorAll("#states tbody tr")];

// Narrows the grid and the table to the names given. Of a large suite, the table leaves out those that are well.
function showBenchmarks(params) {
  const isChosen = (names) => hasNames(names, params);
  const name = groupName(params);
  const chosen = new Set(benchmarkRows.filter((row) => isChosen(GROUP_KEYS.map((key) => row.dataset[key]))));
  if (!chosen.size) {
    showBenchmarks({});
    return `This page has no benchmark ${name}. It may have been renamed or removed.`;
  }
  const calm = benchmarkRows.filter((row) => row.matches(".calm")).length;
  const hidesCalm = !name && !params.all && calm > MOST_CALM_ROWS;
  for (const row of benchmarkRows) row.hidden = !chosen.has(row) || (hidesCalm && row.matches(".calm"));
  const others = calm < benchmarkRows.length ? " others" : "";
  Object.assign(document.getElementById("calm"), { hidden: !hidesCalm, textContent: `Show the ${calm}${others} that have no findings` });
  const heading = document.getElementById("chosen");
  heading.hidden = !name;
  heading.firstChild.textContent = name;
  heading.querySelector("a").href = address("kernels", Object.fromEntries(GROUP_KEYS.map((key) => [key, params[key]])));
  drawGrid(isChosen);
}

for (const place of ["", "benchmarks", "states"]) onAddress(place, showBenchmarks);
showBenchmarks({});
