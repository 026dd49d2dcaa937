const undrawn = new Map(
  data.findings.map((finding) => [document.getElementById(finding.id).querySelector(".plot"), finding]),
);

function drawFinding(container) {
  const finding = undrawn.get(container);
  if (!undrawn.delete(container)) return;
  approaching.unobserve(container);
  drawPlot(container, finding.plot, [finding], `finding ${finding.id}`);
}

const approaching = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => drawFinding(entry.target)),
  { rootMargin: "600px" },
);
for (const container of undrawn.keys()) approaching.observe(container);

addEventListener("beforeprint", () => document.querySelectorAll(".finding[open] .plot").forEach(drawFinding));
