// Keeps the server-rendered parts of a page, those marked `data-live`, up to date.

import { morph } from "./morph.js";
import { fetchText, paced } from "./pacing.js";
import { isAbout } from "./stream.js";

const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const FREQUENT = ["progress", "device_samples"];
const CLOCK_MILLISECONDS = 1000;

/** @param {ParentNode} root */
export function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = TIME_FORMAT.format(new Date(time.dateTime));
  }
}

/**
 * @param {() => void} changed
 * @returns {(news: import("./stream.js").News) => void}
 */
export function livePage(changed) {
  const refresh = paced(async (isDropped) => {
    const { text, ok, status } = await fetchText(location.href);
    if (isDropped()) return;
    if (ok || status === 404) show(new DOMParser().parseFromString(text, "text/html"));
    changed();
  }, 500);
  const refreshSoon = paced(async () => void refresh(), CLOCK_MILLISECONDS * 0.7);
  return (news) => {
    const { watch = "", about } = document.body.dataset;
    if (news.type === "ready") return void refresh();
    if (!isAbout(news, about)) return;
    // A script outside `fit` sends no progress, but the time that it has run still moves.
    const isClock =
      news.type === "samples" && about && document.querySelector("progress:not([value])");
    if (isClock || (FREQUENT.includes(news.type) && watch.includes(news.type))) refreshSoon();
    else if (watch.split(" ").includes(news.type)) refresh();
  };
}

/** @param {Document} fresh */
function show(fresh) {
  showLocalTimes(fresh);
  document.title = fresh.title;
  Object.assign(document.body.dataset, { watch: "", about: "" }, fresh.body.dataset);
  const current = document.querySelector("[data-live]");
  const wanted = fresh.querySelector("[data-live]");
  if (current && wanted) morph(current, wanted);
  else current?.replaceWith(...(fresh.querySelector("main")?.children ?? [])); // It was deleted.
}
