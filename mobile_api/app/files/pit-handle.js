// A line across a profile's photo, with a grip that moves it by touch, mouse or keyboard.
// The grip also slides along its line, so that it need not cover the tape.

import { h } from "./dom.js";
import { clamp } from "./pit-depths.js";

/** @type {Record<string, number>} */
const STEPS_BY_KEY = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10 };

/** @param {HandleOptions} options @returns {Handle} */
export function createHandle({ className, label, onDrag, onStep }) {
  const grip = h(".grip", { role: "slider", tabIndex: 0, ariaLabel: label, ariaOrientation: "vertical" });
  const element = h(`.handle.${className}`, grip);
  let grabOffset = { x: 0, y: 0 };
  grip.onpointerdown = ({ pointerId, clientX, clientY }) => {
    grip.setPointerCapture(pointerId);
    grabOffset = { x: clientX - grip.getBoundingClientRect().left, y: clientY - element.getBoundingClientRect().top };
  };
  grip.onpointermove = ({ pointerId, clientX, clientY }) => {
    if (!grip.hasPointerCapture(pointerId) || !element.parentElement) return;
    const { top, left, width, height } = element.parentElement.getBoundingClientRect();
    const leftPx = clamp(clientX - grabOffset.x - left, 0, width - grip.offsetWidth);
    Object.assign(grip.style, { left: `${leftPx}px`, right: "auto" });
    onDrag(clamp((clientY - grabOffset.y - top) / height, 0, 1));
  };
  grip.onkeydown = (event) => {
    if (!(event.key in STEPS_BY_KEY)) return;
    event.preventDefault();
    onStep(STEPS_BY_KEY[event.key]);
  };
  return {
    element,
    show(position, text) {
      element.hidden = !(position > -0.01 && position < 1.01);
      element.style.top = `${100 * position}%`;
      grip.textContent = text;
      grip.ariaValueText = text;
      grip.ariaValueNow = String(Math.round(100 * position));
    },
  };
}
