// Bars over time. They are elements, and no canvas, so that each step can be a link and be read aloud.

import { amount, clock, dated, day, duration } from "../core/format.js";
import { html } from "../core/html.js";

const MOST_TICKS = 5;
const ARROWS = { ArrowLeft: -1, ArrowRight: 1 };

/** The least round number that is no smaller, and whose half is round too. */
function roundUp(value) {
  if (value <= 0) return 0;
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find((times) => unit * times >= value);
}

/** The label of a step's start, for a few evenly spread steps. */
function tick(time, step, steps) {
  const every = [1, 2, 3, 6, 12, 24].find((each) => steps / each <= MOST_TICKS) ?? steps;
  if (Math.round(Date.parse(time) / 1000 / step) % every) return null;
  if (step * every >= 86400) return day(time).slice(5);
  const text = clock(time).slice(0, (step * every) % 60 ? 8 : 5);
  return step * steps > 86400 ? `${day(time).slice(5)} ${text}` : text;
}

/** The chart is one stop for the Tab key, and the arrow keys move within it. */
function moveFocus(event) {
  const stops = [...event.currentTarget.querySelectorAll("[tabindex]")];
  if (event.key in ARROWS && !event.altKey) stops[stops.indexOf(event.target) + ARROWS[event.key]]?.focus();
}

/**
 * `layers` are `{label, values, tone}`, drawn one over the other, with null for a step that has no value.
 * `describe(index)` says what a step holds, or nothing if it is empty. `linkOf(index)` is where it leads.
 */
export function Chart({ label, times, step, layers, describe, linkOf, format = amount, least = 0 }) {
  const values = layers.flatMap((layer) => layer.values);
  const low = 0 - roundUp(-Math.min(0, ...values));
  const high = roundUp(Math.max(least, ...values)) || (low ? 0 : 1);
  const share = (value) => `${(value / (high - low)) * 100}%`;
  const texts = times.map((_, index) => describe(index));
  const last = texts.findLastIndex(Boolean);

  const column = (time, index) => {
    const text = texts[index] && `${dated(time)}: ${texts[index]}`;
    const bars = layers.map(({ values, tone }) => {
      const value = values[index];
      const style = { bottom: share(Math.min(0, value) - low), height: share(Math.abs(value)) };
      return Boolean(value) && html`<i class=${tone} style=${style} />`;
    });
    return html`
      <div class="step" key=${time}>
        ${
          text &&
          html`
          <a href=${linkOf?.(index)} role=${linkOf ? undefined : "img"} tabindex=${index === last ? 0 : -1}
             aria-label=${text}>
            ${bars}
          </a>
          <span class="tip" aria-hidden="true">${text}</span>`
        }
        <span class="tick" aria-hidden="true">${tick(time, step, times.length)}</span>
      </div>`;
  };
  const rule = (value) =>
    html`
      <div class="rule" aria-hidden="true" style=${{ bottom: share(value - low) }}><span>${format(value)}</span></div>`;
  return html`
    <figure class="chart" aria-label=${label}>
      <div class="plot" onKeyDown=${moveFocus}>
        ${[low, low && high ? 0 : (low + high) / 2, high].map(rule)}${times.map(column)}
      </div>
      <figcaption>
        ${layers.map((layer) => html`<span><i class=${layer.tone} />${layer.label}</span>`)}
        <span class="end">From ${dated(times[0])}, in steps of ${duration(step)}</span>
      </figcaption>
    </figure>`;
}

export function sparkline({ calls, failures }) {
  const [width, height] = [180, 32];
  const step = width / calls.length;
  const scale = (height - 2) / Math.max(1, ...calls);
  const path = (name, sizes) => {
    const bars = sizes.map((size, index) =>
      size ? `M${index * step} ${height}v${-size}h${step * 0.75}v${size}z` : "",
    );
    return html`<path class=${name} d=${bars.join("")} />`;
  };
  const sizes = (values) => values.map((value) => value && Math.max(2, value * scale));
  return html`
    <svg class="sparkline" viewBox="0 0 ${width} ${height}" preserveAspectRatio="none" aria-hidden="true">
      ${path(
        "idle",
        calls.map(() => 1.5),
      )}${path("calls", sizes(calls))}${path("failures", sizes(failures))}
    </svg>`;
}
