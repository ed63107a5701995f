// Routes the address to a view, and draws it again whenever its data changes.

import { Unauthorized, get, hasToken, setToken } from "./api.js";
import { duration, h, refreshTimes } from "./dom.js";
import { incidentsView } from "./incidents.js";
import { overviewView } from "./overview.js";
import { playbooksView } from "./playbooks.js";
import { subjectView } from "./subject.js";
import { subjectsView } from "./subjects.js";

const POLL_MS = 1000;
const TOKEN = "\\s*[!-~]+\\s*";
const main = document.querySelector("main");
const notice = document.querySelector("#notice");
let visit = 0;

/** A view is `{load, draw}`: `load` fetches plain data, and `draw` turns it into nodes. */
function route() {
  const [path, query] = location.hash.slice(2).split("?");
  const [section, ...rest] = path.split("/");
  const options = new URLSearchParams(query);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  }
  if (section === "playbooks") return playbooksView();
  if (section === "incidents") return incidentsView();
  if (section !== "subjects") return overviewView(options.get("window") ?? "5m");
  return rest[0] ? subjectView(decodeURIComponent(rest.join("/"))) : subjectsView(options.get("prefix") ?? "");
}

function showStatus(tone, text) {
  const status = document.querySelector("#status");
  status.dataset.tone = tone;
  if (status.textContent !== text) status.textContent = text;
}

function showNotice(text) {
  notice.hidden = !text;
  notice.textContent = text;
}

function showFreshness({ status, age, namespace }) {
  const word = { fresh: "Live", stale: "Stale", loading: "Loading" }[status];
  showStatus(status === "fresh" ? "good" : "warn", `${word} · ${namespace}`);
  const silence = age === null ? "have not been heard from" : `are ${duration(age)} behind`;
  showNotice(status === "stale" ? `The loops ${silence}. Run "contextloop doctor" to see why.` : "");
}

function signIn() {
  const input = h("input", { type: "password", id: "token", autocomplete: "off", required: true, pattern: TOKEN });
  const submit = (event) => {
    event.preventDefault();
    setToken(input.value.trim());
    show();
  };
  main.replaceChildren(
    h(
      "form.card.sign-in",
      { onsubmit: submit },
      h("h1", "This gateway needs a token"),
      h("p", "A read token is enough. It is kept until you close this tab."),
      h("label", { for: "token" }, "Token"),
      input,
      hasToken() && h("p.bad", { role: "alert" }, "That token was refused."),
      h("button", "Continue"),
    ),
  );
  showStatus("plain", "Signed out");
  showNotice("");
  input.focus();
}

/** Replaces the view, but keeps the keyboard's place in it. */
function draw(nodes) {
  const controls = () => [...main.querySelectorAll("a, summary")];
  const focused = controls().indexOf(document.activeElement);
  main.replaceChildren(...nodes.flat().filter(Boolean));
  controls()[focused]?.focus({ preventScroll: true });
}

async function show() {
  const mine = ++visit;
  let view, drawn;
  while (mine === visit) {
    try {
      view ??= route();
      if (!document.hidden || !drawn) {
        const [status, data] = await Promise.all([get("status"), view.load()]);
        if (mine !== visit) return;
        showFreshness(status);
        const text = JSON.stringify(data);
        // Drawing would drop a selection that the reader is about to copy.
        if (text !== drawn && (!drawn || getSelection().isCollapsed)) {
          draw(view.draw(data));
          drawn = text;
        }
      }
    } catch (error) {
      if (mine !== visit) return;
      if (error instanceof Unauthorized) return signIn();
      if (!drawn) main.replaceChildren();
      showStatus("bad", "Not updating");
      showNotice(error.message);
    }
    if (getSelection().isCollapsed) refreshTimes();
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

document.querySelector("#search").addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = `#/subjects?${new URLSearchParams({ prefix: event.target.prefix.value.trim() })}`;
});
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  show();
});
show();
