// The gateway's beat, which comes every second and says how fresh its context is and what has changed.

import { open } from "./api.js";
import { redraw } from "./html.js";

const SILENT_MS = 3000;
const GIVE_UP_MS = 8000;
const RETRY_MS = 500;

/** `beat` is the latest, and `broken` says that its stream has ended. `skew` is how far this clock is behind. */
export const live = { beat: null, broken: false, heard: performance.now(), skew: 0 };

export const isSilent = () => live.broken || performance.now() - live.heard > SILENT_MS;

/** The gateway's time, since the times that it reports cannot be compared with a wrong clock. */
export const now = () => Date.now() + live.skew;

/** Calls `onBeat` with each beat, until the function that it returns is called. */
export function listen(onBeat) {
  let stream;
  // A browser opens only six connections to a host, so a tab that is out of sight gives its own back.
  const restart = () => {
    stream?.abort();
    stream = new AbortController();
    Object.assign(live, { beat: null, broken: false, heard: performance.now() });
    if (!document.hidden) keepReading(stream.signal, onBeat);
    redraw();
  };
  const clock = setInterval(() => document.hidden || redraw(), 1000);
  document.addEventListener("visibilitychange", restart);
  restart();
  return () => {
    document.removeEventListener("visibilitychange", restart);
    clearInterval(clock);
    stream.abort();
  };
}

async function keepReading(signal, onBeat) {
  while (!signal.aborted) {
    // However a stream ends, the cure is to connect again, which may reach another replica.
    await read(signal, onBeat).catch(() => {});
    if (signal.aborted) return;
    live.broken = true;
    redraw();
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

async function read(signal, onBeat) {
  const hung = new AbortController();
  const watch = () => setTimeout(() => hung.abort(), GIVE_UP_MS);
  let [timer, rest] = [watch(), ""];
  const response = await open("private/live", { signal: AbortSignal.any([signal, hung.signal]) });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data:"))) {
      const beat = JSON.parse(line.slice("data:".length));
      const missedSome = live.broken || !live.beat;
      Object.assign(live, { beat, broken: false, heard: performance.now(), skew: Date.parse(beat.now) - Date.now() });
      clearTimeout(timer);
      timer = watch();
      onBeat(beat, missedSome);
      if (missedSome) redraw();
    }
  }
}
