// Keeps the server-rendered parts of a page, those marked `data-live`, up to date.

import { isAbout } from "./events/stream.js";
import { morph } from "./morph.js";
import { fetchText, paced } from "./pacing.js";
import { isSparing } from "./sparing.js";

const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const BRIEF_TIME_FORMAT = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "numeric",
});
const FREQUENT = ["progress", "device_samples"];
const CLOCK_MILLISECONDS = 1000;

/** @param {ParentNode} root */
export function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    const isBrief = time.closest(".list, .rows") && date.getFullYear() === new Date().getFullYear();
    time.textContent = (isBrief ? BRIEF_TIME_FORMAT : TIME_FORMAT).format(date);
  }
}

/**
 * @param {() => void} changed
 * @returns {(news: import("./events/stream.js").News) => void}
 */
export function livePage(changed) {
  const refresh = paced(async (isDropped) => {
    const { text, ok, status } = await fetchText(location.href);
    if (isDropped()) return;
    if (ok || status === 404) show(new DOMParser().parseFromString(text, "text/html"));
    changed();
  }, restMilliseconds);
  document.addEventListener("click", (event) => followInPlace(event) && refresh.promptly());
  const refreshSoon = paced(async () => void refresh(), CLOCK_MILLISECONDS * 0.7);
  return (news) => {
    const { watch = "", about } = document.body.dataset;
    if (news.type === "ready") return refresh.promptly();
    if (!isAbout(news, about)) return;
    const isWatched = watch.split(" ").includes(news.type);
    // A script outside `fit` sends no progress, but the time that it has run still moves.
    const isClock =
      news.type === "samples" && about && document.querySelector("progress:not([value])");
    if (!isClock && !isWatched) return;
    if (isMilestone(news, about)) refresh.promptly();
    else if (!isSparing() && (isClock || FREQUENT.includes(news.type))) refreshSoon();
    else refresh();
  };
}

/** The dashboard asks for a longer rest, which grows with the number of people watching. */
function restMilliseconds() {
  return 1000 * Number(document.body.dataset.rest ?? 0.5);
}

/**
 * A link marked `data-in-place` changes the address with no reload, so ticks and focus stay.
 * @param {MouseEvent} event
 */
function followInPlace(event) {
  const link = event.target instanceof Element && event.target.closest("a[data-in-place]");
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (!(link instanceof HTMLAnchorElement && isPlain)) return false;
  event.preventDefault();
  history.replaceState(null, "", link.href);
  return true;
}

/**
 * Something began or ended, other than one of the many runs that a job may have.
 * @param {import("./events/stream.js").News} news
 * @param {string | undefined} about
 */
function isMilestone({ type, data }, about) {
  return type === "job" || (type === "run" && (!data.job_id || data.run_id === about));
}

/** @param {Document} fresh */
function show(fresh) {
  showLocalTimes(fresh);
  document.title = fresh.title;
  Object.assign(document.body.dataset, { watch: "", about: "", sparing: "" }, fresh.body.dataset);
  const current = document.querySelector("[data-live]");
  const wanted = fresh.querySelector("[data-live]");
  if (current && wanted) morph(current, wanted);
  else current?.replaceWith(...(fresh.querySelector("main")?.children ?? [])); // It was deleted.
}
