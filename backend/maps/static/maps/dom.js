// DOM construction. Strings are always inserted as text nodes, never as HTML.

/** @import { Content, PageSettings, TableRow } from "./types.d.ts" */

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
export function getElement(selector, type) {
  const element = document.querySelector(selector);
  if (!(element instanceof type)) throw new TypeError(`${selector}: expected ${type.name}, got ${element}`);
  return element;
}

/** @type {PageSettings} */
export const pageSettings = JSON.parse(getElement("#page", HTMLScriptElement).text);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<Omit<HTMLElementTagNameMap[Tag], "style">> & { style?: Partial<CSSStyleDeclaration> }} options
 * @param {Content[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function createElement(tag, { style, ...properties }, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  Object.assign(element.style, style);
  setChildren(element, children);
  return element;
}

/**
 * @param {string} text
 * @param {() => void} onclick
 */
export const createButton = (text, onclick) => createElement("button", { className: "button", onclick }, text);

/**
 * @param {Element} element
 * @param {Content[]} children
 */
export function setChildren(element, ...children) {
  element.replaceChildren(...flattenContent(children));
}

/**
 * @param {Content} content
 * @returns {(Node | string)[]}
 */
function flattenContent(content) {
  if (Array.isArray(content)) return content.flatMap(flattenContent);
  return content ? [content] : [];
}

/**
 * Return a two-column table, or null if there are no `rows`.
 * @param {TableRow[]} rows
 * @param {string} [caption]
 */
export function createTable(rows, caption) {
  if (rows.length === 0) return null;
  const rowElements = rows.map(([heading, text]) =>
    createElement("tr", {}, createElement("th", {}, heading), createElement("td", {}, text)),
  );
  return createElement("table", {}, caption && createElement("caption", {}, caption), rowElements);
}
