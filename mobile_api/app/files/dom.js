// DOM construction. Strings are always inserted as text nodes.

import { _ } from "./i18n.js";
import { createIcon } from "./icons.js";

export { _ };

/**
 * Create an element, in hyperscript notation: `h("a.button", { href }, "Text")`. The default tag is div.
 * @template {string} Selector
 * @param {Selector} selector
 * @param {ElementProperties<SelectorElement<Selector>> | Child} [propertiesOrChild]
 * @param {Child[]} children
 */
export function h(selector, propertiesOrChild, ...children) {
  const [tag, ...classNames] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.className = classNames.join(" ").trim();
  if (propertiesOrChild?.constructor === Object) {
    const { style, ...properties } = /** @type {ElementProperties<HTMLElement>} */ (propertiesOrChild);
    Object.assign(element, properties);
    Object.assign(element.style, style);
  } else {
    children.unshift(/** @type {Child} */ (propertiesOrChild));
  }
  setChildren(element, children);
  return /** @type {SelectorElement<Selector>} */ (element);
}

/** @param {Child} child @returns {(Node | string)[]} */
function flattenChildren(child) {
  if (Array.isArray(child)) return child.flatMap(flattenChildren);
  return child ? [child] : [];
}

/** @param {Element} element @param {Child[]} children */
export const setChildren = (element, ...children) => element.replaceChildren(...flattenChildren(children));

/** Return nothing if `content` is empty. @param {Child} content @param {Level} level */
export const createNote = (content, level = "") =>
  content && h(`p.notice.${level}`, { role: level === "error" ? "alert" : null }, content);

/** @param {Child} label @param {Child} control */
export const createField = (label, control) => h("label", h("span", label), control);

/** @param {Child} content @param {() => unknown} onclick @param {ButtonVariant} variant */
export const createButton = (content, onclick, variant = "") =>
  h(`button.button.${variant}`, { type: "button", onclick }, content);

/** A link that looks like a button. @param {Child} content @param {string} href @param {ButtonVariant} variant */
export const createLink = (content, href, variant = "") => h(`a.button.${variant}`, { href }, content);

/** @param {IconName} icon @param {string} label @param {() => unknown} onclick */
export const createIconButton = (icon, label, onclick) =>
  h("button.icon-button", { type: "button", ariaLabel: label, onclick }, createIcon(icon));

/** @param {string} value @param {string} text @param {string} [selectedValue] */
export const createOption = (value, text, selectedValue) =>
  h("option", { value, selected: value === selectedValue }, text);

/** @param {Blob} blob */
export function createImage(blob, className = "") {
  const src = URL.createObjectURL(blob);
  return h("img", { src, className, alt: "", onload: () => URL.revokeObjectURL(src) });
}

/**
 * @param {string} title
 * @param {Child} content
 * @param {Child[]} buttons for the footer
 * @param {{backUrl?: string | null, actions?: Child, navigation?: Child}} options `actions` go in the header
 */
export function createScreen(title, content, buttons = [], { backUrl = "#", actions, navigation } = {}) {
  const backLink = backUrl && h("a.icon-button", { href: backUrl, ariaLabel: _("Back") }, createIcon("back"));
  const header = h("header", backLink, h("h1", { tabIndex: -1 }, title), actions);
  const footer = buttons.some(Boolean) && h("footer", buttons);
  return h(".screen", header, h("main", { tabIndex: 0 }, content), footer, navigation);
}

/** @returns {undefined} */
export function navigateTo(route = "") {
  location.replace(`#${route}`);
}

/** Return whether all inputs of the open dialog, or else of the screen, are valid. The browser shows the first error. */
export function validateInputs() {
  const root = document.querySelector("dialog[open]") ?? document;
  return [...root.querySelectorAll("input"), ...root.querySelectorAll("select")].every((control) =>
    control.reportValidity(),
  );
}

export const createStorageErrorNote = () =>
  createNote(_("The phone could not store this. Free some space, and try again."), "error");
