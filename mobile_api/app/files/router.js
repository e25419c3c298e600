// Renders the screen that the URL fragment names. The fragment is `#route/argument`.

import { setChildren } from "./dom.js";
import { ROUTES } from "./routes.js";
import { getCurrentAccount } from "./store.js";

const RERENDER_DELAY_MS = 250;
const BUSY_SELECTOR = ":is(a, button, summary):active, :is(select, textarea, input):focus, dialog[open]";

let screenController = new AbortController();
let isRerenderScheduled = false;
let navigationCount = 0;
/** The URL that was last opened at each `Route.depth`, down to the current one. @type {string[]} */
const urlsByDepth = [];

function parseFragment() {
  const [name, ...segments] = location.hash.slice(1).split("/");
  // Unlike decodeURIComponent, URLSearchParams accepts a malformed escape.
  const argument = new URLSearchParams(`argument=${segments.join("/")}`).get("argument") ?? "";
  return { name, route: Object.keys(ROUTES).includes(name) ? ROUTES[name] : ROUTES[""], argument };
}

/** Record the current URL, and return that of the nearest screen above it. @param {Route} route */
function updateBackUrl({ depth = 2 }) {
  urlsByDepth.length = depth;
  const backUrl = urlsByDepth.filter(Boolean).at(-1) ?? "#";
  urlsByDepth.push(location.hash);
  return backUrl;
}

/** @param {AbortSignal} signal */
async function renderScreen(signal) {
  const { name, route, argument } = parseFragment();
  const navigationNumber = navigationCount;
  /** A late call from a screen that has been left must not reset the form that is open now. */
  const rerenderIfOpen = () => navigationNumber === navigationCount && rerender();
  const context = { signal, rerender: rerenderIfOpen, backUrl: updateBackUrl(route) };
  const account = await getCurrentAccount();
  if (account) return (await route.load())({ ...context, argument, account });
  const { renderJoinScreen } = await import("./join.js");
  return renderJoinScreen({ ...context, argument: name === "join" ? argument : "" });
}

/** @param {(content: Child) => void} showContent not called if another screen has been opened meanwhile */
async function replaceScreen(showContent) {
  screenController.abort();
  screenController = new AbortController();
  const { signal } = screenController;
  const content = await renderScreen(signal);
  if (content && !signal.aborted) showContent(content);
}

export function openScreen() {
  navigationCount++;
  return replaceScreen((content) => {
    setChildren(document.body, content);
    document.querySelector("h1")?.focus();
  });
}

/** Render the current screen again, and keep its scroll position and its expanded sections. @type {() => void} */
const rerender = () =>
  replaceScreen((content) => {
    if (document.querySelector("dialog[open]")) return scheduleRerender(); // replacing the body would close it
    const listScrollers = () => [...document.querySelectorAll(".screen, main")];
    const offsets = listScrollers().map((element) => element.scrollTop);
    const expandedTitles = [...document.querySelectorAll("[open] > summary")].map((summary) => summary.textContent);
    setChildren(document.body, content);
    for (const details of document.querySelectorAll("details")) {
      details.open ||= expandedTitles.includes(details.querySelector("summary")?.textContent ?? "");
    }
    for (const [index, element] of listScrollers().entries()) element.scrollTop = offsets[index];
  });

/** Throttle rendering, and defer it while a control is in use, because replacing the control would lose the input. */
export function scheduleRerender() {
  if (isRerenderScheduled) return;
  isRerenderScheduled = true;
  setTimeout(async () => {
    isRerenderScheduled = false;
    if (!(await getCurrentAccount()) || !parseFragment().route.isLive) return;
    if (document.querySelector(BUSY_SELECTOR)) scheduleRerender();
    else rerender();
  }, RERENDER_DELAY_MS);
}
