// An address is #ID, #PLACE or #PLACE?key=value. It holds names and not positions, so that it still works tomorrow.
const places = JSON.parse(document.getElementById("places").textContent);
const addressHandlers = new Map();
const notice = document.getElementById("notice");
const CARDS = ".incident, .finding";

function address(place, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value != null && value !== "")));
  return `#${place}${query && "?"}${query}`;
}

// A handler returns the element to scroll to, a message, or nothing for the element that the place names.
function onAddress(place, handler) {
  addressHandlers.set(place, [...(addressHandlers.get(place) ?? []), handler]);
}

// Writes the address bar for what the page already shows.
function remember(place, params, { replace = false } = {}) {
  const wanted = address(place, params);
  if (wanted === location.hash) return;
  notePosition();
  history[replace ? "replaceState" : "pushState"](null, "", wanted);
}

function groupParams(index) {
  const [benchmark, runner, variant] = data.group_names[index];
  return { benchmark, runner, variant: variant === "default" ? null : variant };
}

const GROUP_KEYS = ["benchmark", "runner", "variant"];

function hasNames(names, params) {
  return GROUP_KEYS.every((key, at) => !params[key] || params[key] === names[at]);
}

// The one group that an address names in full, or else all that have the names which it does give.
function groupIndices({ benchmark, runner, variant }) {
  const fitting = (wanted) => data.group_names.flatMap((names, index) => (hasNames(names, wanted) ? index : []));
  const exact = benchmark && runner ? fitting({ benchmark, runner, variant: variant || "default" }) : [];
  return exact.length ? exact : fitting({ benchmark, runner, variant });
}

function groupName({ benchmark, runner, variant }) {
  return [benchmark, variant && `[${variant}]`, runner && `on ${runner}`].filter(Boolean).join(" ");
}

// The browser would restore the position before the address has unfolded anything, so Back does it here.
function notePosition() {
  history.replaceState({ scrollY }, "");
}

function say(message) {
  notice.hidden = !message;
  notice.firstChild.textContent = message ?? "";
}

function elementCalled(id) {
  const lookUp = (table, key) => (Object.hasOwn(table, key) ? table[key] : null);
  const own = document.getElementById(id === "incidents" ? "findings" : id);
  if (own) return [own];
  const today = lookUp(places.former, id) ?? id;
  const renamed = today === id ? "" : `${id} is now ${today}, since the runs behind it have changed. `;
  if (document.getElementById(today)) return [document.getElementById(today), renamed];
  const command = `${places.program} report ${today}${places.store}`;
  const incident = lookUp(places.within, today);
  if (incident) return [document.getElementById(incident), `${renamed}This page has no room for the finding ${today}. This is its incident. For the finding, run: ${command}`];
  if (!/^[if]?[0-9a-f]{7,8}$/.test(id)) return [null, `This page has nothing at #${id}.`];
  const kind = id.startsWith("i") ? "incident" : "finding";
  return [null, `${renamed}This page has no ${kind} ${today}. Its runs may have been excluded or removed, or the page may have left it out. To ask the store, run: ${command}`];
}

function route() {
  const [, place, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const params = Object.fromEntries(new URLSearchParams(query));
  const answer = addressHandlers.get(place)?.map((handler) => handler(params)).find(Boolean);
  const [target, message] = answer instanceof Element ? [answer] : answer || !place ? [null, answer] : elementCalled(place);
  say(message);
  document.querySelector(".addressed")?.classList.remove("addressed");
  if (target?.matches(CARDS)) target.classList.add("addressed");
  for (let node = target?.closest("details"); node; node = node.parentElement.closest("details")) node.open = true;
  return target;
}

function goToAddress(position) {
  const target = route();
  if (position != null) return scrollTo(0, position);
  if (!target) return location.hash ? undefined : scrollTo(0, 0);
  document.documentElement.style.scrollPaddingTop = `${document.querySelector("header").offsetHeight + 14}px`;
  target.scrollIntoView();
  if (target.matches("details")) target.firstElementChild.focus({ preventScroll: true });
}

function followClick(event) {
  const link = event.target.closest("a");
  const card = event.target.closest("summary")?.parentElement;
  if (link?.getAttribute("href")?.startsWith("#")) {
    if (link.hash === location.hash) goToAddress();
    else notePosition();
  } else if (!link && card?.matches(CARDS)) {
    // The click has yet to fold or unfold the card.
    if (!card.open) remember(card.id);
    else if (location.hash === `#${card.id}`) remember(card.parentElement.closest(CARDS)?.id ?? "findings", {}, { replace: true });
  }
}

function startRouting() {
  history.scrollRestoration = "manual";
  notice.lastChild.addEventListener("click", () => say(null));
  addEventListener("click", followClick);
  addEventListener("hashchange", () => goToAddress(history.state?.scrollY));
  goToAddress();
}
