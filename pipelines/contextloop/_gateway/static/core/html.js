// Templates. A value only ever becomes a text node or an attribute, so nothing in an event can be markup.

import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export { useErrorBoundary, useLayoutEffect, useRef, useState } from "../vendor/preact-hooks.js";
export const html = htm.bind(h);

const changes = new EventTarget();

/** Renders the console again. Call it when state that lives outside the components has changed. */
export const redraw = () => changes.dispatchEvent(new Event("change"));
export const onRedraw = (listener) => changes.addEventListener("change", listener);
