// Small helpers for building the page. Strings become text nodes, never markup.

/**
 * @template {HTMLElement} T
 * @param {string} selector
 * @param {new () => T} type
 */
export function find(selector, type) {
  const found = document.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
  const created = document.createElement(tag);
  if (className) created.className = className;
  created.append(...children);
  return created;
}

/** @param {string} name of a colour in the style sheet */
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** @param {number} n */
export const whole = (n) => n.toLocaleString("en");

/** @param {number} part @param {number} total */
export const percent = (part, total) => `${((100 * part) / (total || 1)).toFixed(1)}%`;

/** @param {number} part @param {number} total */
export const signedPercent = (part, total) => (part > 0 ? "+" : "") + percent(part, total);

/** @param {number} time */
export const seconds = (time) => `${time.toFixed(2)} s`;
