// The composite elements that screens share.

import { _, createButton, createIconButton, createImage, createNote, createScreen, h, setChildren } from "./dom.js";
import { createIcon } from "./icons.js";

/** @param {string | null} title @param {Child[]} children */
export const createCard = (title, ...children) => h("section.card.stack", title && h("h2", title), children);

/** A collapsed section. The router keeps it open across a rerender. @param {string} title @param {Child[]} children */
export const createDetails = (title, ...children) => h("details.card", h("summary", title), h(".stack", children));

/** @param {string} text @param {Level} level */
export const createBadge = (text, level = "") => h(`span.badge.${level}`, text);

/** A name and a value at opposite ends of a line. @param {Child} name @param {Child} value */
export const createLine = (name, value) => h(".line", h("span", name), h("span", value));

/** @param {IconName} icon @param {Blob} [image] shown instead of `icon` */
export const createThumbnail = (icon, image) =>
  image ? createImage(image, "thumbnail") : h("span.thumbnail", createIcon(icon));

/**
 * Return a row for a `.list`. `target` is a URL, or a handler of the tap.
 * @param {string | (() => unknown)} target
 * @param {{icon: IconName, image?: Blob, title: string, lines?: Child[], badge?: Child}} content
 */
export function createRow(target, { icon, image, title, lines = [], badge }) {
  const subtitles = lines.map((line) => line && h("small", line));
  const heading = h("span.row-heading", h("strong", title), badge);
  const children = [createThumbnail(icon, image), h("span.row-text", heading, subtitles)];
  if (typeof target === "string") return h("a.list-row", { href: target }, children);
  return h("button.list-row", { type: "button", onclick: target }, children);
}

/** @param {string} advice a step on each line @param {string} [note] why other advice is withheld */
export const renderAdvice = (advice, note) => [
  advice && h("section.card.stack.advice", h("h2", _("Advice")), h("p", advice)),
  createNote(note, "warning"),
];

/** @param {IconName} icon @param {string} text */
export const createEmptyState = (icon, text) => h(".empty-state", createThumbnail(icon), h("p", text));

/** The tabs of the top-level screens. @param {string} currentUrl */
export function createNavigation(currentUrl) {
  /** @type {[string, IconName, string][]} */
  const tabs = [
    ["#", "home", _("Home")],
    ["#places", "place", _("Places")],
    ["#around", "map", _("Map")],
    ["#settings", "settings", _("Settings")],
  ];
  const links = tabs.map(([href, icon, text]) =>
    h("a", { href, ariaCurrent: href === currentUrl ? "page" : null }, createIcon(icon), h("span", text)),
  );
  return h("nav", links);
}

/**
 * Ask in a modal dialog. Resolve to true if the user chose `actionText`.
 * @param {string} question
 * @param {string} actionText
 * @param {ButtonVariant} variant
 * @returns {Promise<boolean>}
 */
export function confirmAction(question, actionText, variant = "primary") {
  const dialog = h("dialog.card", { ariaLabel: question });
  const cancelButton = createButton(_("Cancel"), () => dialog.close());
  const actionButton = createButton(actionText, () => dialog.close("confirmed"), variant);
  dialog.append(h(".stack", h("p", question), h(".row", cancelButton, actionButton)));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "confirmed");
    };
  });
}

/** Return a full-screen dialog, which opens at the first `show`. `signal` aborts when it closes. */
export function createSheet() {
  const dialog = h("dialog.sheet");
  const controller = new AbortController();
  const close = () => dialog.close();
  addEventListener("hashchange", () => controller.abort(), { signal: controller.signal });
  dialog.onclose = () => {
    controller.abort();
    dialog.remove();
  };
  return {
    signal: controller.signal,
    close,
    /** @param {string} title @param {Child} content @param {Child[]} buttons */
    show(title, content, buttons) {
      const actions = createIconButton("close", _("Cancel"), close);
      setChildren(dialog, createScreen(title, content, buttons, { backUrl: null, actions }));
      dialog.ariaLabel = title;
      if (!dialog.open) document.body.appendChild(dialog).showModal();
      dialog.querySelector("h1")?.focus();
    },
  };
}
