// Single keys that press a button of the view.

import { h } from "./dom.js";

/**
 * Gives a button or a link its key, and shows that on it.
 * @template {HTMLElement} Control
 * @param {string} key
 * @param {Control} control
 */
export function shortcut(key, control) {
  control.setAttribute("aria-keyshortcuts", key);
  control.append(h("kbd", { "aria-hidden": "true" }, key));
  return control;
}

/** A key that is held down presses its button once. */
export function pressShortcut(event) {
  const isTyping = event.target.closest?.("input, select, textarea, dialog");
  if (
    isTyping ||
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    event.repeat ||
    !/^[a-z]$/i.test(event.key)
  )
    return;
  const control = document.querySelector(`main [aria-keyshortcuts="${event.key.toUpperCase()}"]`);
  if (!(control instanceof HTMLElement)) return;
  event.preventDefault();
  control.click();
}
