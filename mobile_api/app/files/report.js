// Shows a place's cached report, which is the server's HTML page.

import { _, createButton, createScreen, h, navigateTo } from "./dom.js";
import { formatTime } from "./format.js";
import { createIcon } from "./icons.js";
import { findPlaceByKey, getPlaceUrl } from "./place-links.js";
import { getPlaceRecord } from "./place-records.js";

const STYLE_ELEMENT = /<style>(.*?)<\/style>/s;
const STYLE_ATTRIBUTES = /(<[^<>]*?) style="[^"]*"/g;
/** The printed page has a fixed text size, and shortens long names. */
const SCREEN_STYLES = `
  article { margin: 1em auto; font-size: 1rem; }
  .rows li { flex-wrap: wrap; gap: 0 0.6em; }
  .name { flex-basis: 8em; }
  .name > * { white-space: normal; }`;

/** @type {ScreenRenderer} */
export async function renderReportScreen({ account, argument }) {
  const place = await findPlaceByKey(account, argument);
  const cached = place && (await getPlaceRecord(account, place));
  if (!place || !cached) return navigateTo("places");
  const file = new File([cached.report], `${place.code}.html`, { type: "text/html" });
  const content = [h("small", _("As of %(time)s", { time: formatTime(cached.fetchedAt) })), createFrame(cached.report)];
  const shareButton = createButton([createIcon("download"), _("Share or save")], () => shareFile(file), "primary");
  return createScreen(_("Field report"), content, [shareButton], { backUrl: getPlaceUrl(place) });
}

/** The frame inherits the app's policy, which blocks inline styles, so they go through the CSSOM. @param {string} html */
function createFrame(html) {
  const frame = h("iframe.report", { title: _("Field report") });
  frame.sandbox.add("allow-same-origin");
  frame.srcdoc = html.replace(STYLE_ELEMENT, "").replace(STYLE_ATTRIBUTES, "$1");
  frame.onload = () => {
    const { CSSStyleSheet, document } = /** @type {typeof window} */ (frame.contentWindow);
    const styleSheet = new CSSStyleSheet();
    styleSheet.replaceSync(`${html.match(STYLE_ELEMENT)?.[1]}${SCREEN_STYLES}`);
    document.adoptedStyleSheets = [styleSheet];
    const fitContent = () => frame.setAttribute("height", String(document.documentElement.offsetHeight));
    new ResizeObserver(() => requestAnimationFrame(fitContent)).observe(document.documentElement);
  };
  return frame;
}

/** @param {File} file */
function shareFile(file) {
  if (navigator.canShare?.({ files: [file] })) {
    navigator.share({ files: [file] }).catch(() => {}); // the user may cancel
  } else {
    h("a", { href: URL.createObjectURL(file), download: file.name }).click();
  }
}
