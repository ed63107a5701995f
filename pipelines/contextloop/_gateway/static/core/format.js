// Numbers and times as text. Rounding never turns "nearly all" into "all", nor "a few" into "none". Times are UTC.

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** Any measured value, with four digits or all of its whole part. */
export function amount(value) {
  return value.toLocaleString(
    "en",
    Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 },
  );
}

export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share < 1 && share > 0.999) return ">99.9%";
  const nearAnEnd = (share > 0 && share < 0.01) || (share < 1 && share > 0.99);
  return `${Number((share * 100).toFixed(nearAnEnd ? 1 : 0))}%`;
}

const UNITS = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
];

/** The two largest units, such as "1 h 59 min". */
export function duration(seconds) {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  const largest = UNITS.findIndex(([size]) => seconds >= size);
  return UNITS.slice(largest, largest + 2)
    .map(([size, name], index) => [Math.floor((index ? seconds % UNITS[largest][0] : seconds) / size), name])
    .filter(([value]) => value)
    .map((part) => part.join(" "))
    .join(" ");
}

export const secondsBetween = (from, to) => (new Date(to) - new Date(from)) / 1000;

/** The time from `time` to `now`. Past a minute it leaves the seconds out, so that the text holds still. */
export function elapsed(time, now) {
  const seconds = Math.max(1, Math.floor(secondsBetween(time, now)));
  return duration(seconds < 60 ? seconds : seconds - (seconds % 60));
}

export const ago = (time, now) => (secondsBetween(time, now) < 10 ? "just now" : `${elapsed(time, now)} ago`);

export const instant = (time) => new Date(time).toISOString();
export const day = (time) => instant(time).slice(0, 10);
export const clock = (time) => instant(time).slice(11, 19);
export const dated = (time) => `${day(time)} ${clock(time)} UTC`;
