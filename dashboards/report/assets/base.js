const data = JSON.parse(document.getElementById("data").textContent);

const TIME_UNITS = [["s", 1], ["ms", 1e-3], ["µs", 1e-6], ["ns", 1e-9]];
const plainNumber = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const compactNumber = new Intl.NumberFormat("en", { maximumSignificantDigits: 4, notation: "compact" });

function number(value) {
  return (Math.abs(value) < 1e5 ? plainNumber : compactNumber).format(value);
}

function quantity(value, unit) {
  if (value == null) return "–";
  if (unit !== "s" || value === 0) return `${number(value)} ${unit}`.trim();
  const [name, scale] = TIME_UNITS.find(([, size]) => Math.abs(value) >= size) ?? TIME_UNITS.at(-1);
  return `${number(value / scale)} ${name}`;
}

// Strings among the children become text nodes: nothing here is ever parsed as HTML.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}
