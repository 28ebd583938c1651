// Says whether the page is live, and lets the user pause it.

const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

/**
 * @param {(paused: boolean) => void} setPaused
 * @returns {(news: import("./stream.js").News) => void}
 */
export function connectionStatus(setPaused) {
  const button = /** @type {HTMLElement} */ (document.getElementById("pause"));
  const banner = /** @type {HTMLElement} */ (document.getElementById("connection"));
  let isPaused = false;
  let isOffline = false;
  let heardAt = new Date();

  const show = () => {
    button.textContent = isPaused ? "Paused" : isOffline ? "Offline" : "Live";
    button.title = isPaused ? "Resume updates" : "Pause updates";
    button.setAttribute("aria-pressed", String(isPaused));
    document.body.classList.toggle("is-offline", isOffline);
  };
  button.hidden = false;
  button.addEventListener("click", () => {
    isPaused = !isPaused;
    setPaused(isPaused);
    show();
  });
  show();

  return ({ type, data }) => {
    isOffline = type === "offline";
    if (!isOffline) heardAt = new Date();
    if (!isOffline && type !== "ready") return;
    const advice = data.refused ? "The server refuses it: reload the page." : "Trying again…";
    const since = TIME_FORMAT.format(heardAt);
    const message = isOffline ? `Connection lost. This is as of ${since}. ${advice}` : "";
    if (banner.textContent !== message) banner.textContent = message;
    show();
  };
}
