import { counted, isSparing, joinNextRound } from "./sparing.js";

let droppings = 0;

/** Forgets all work that was asked for and has not begun, and tells work that has. */
export function dropWaitingWork() {
  droppings++;
}

/**
 * Makes a function that asks for `work`: at once if it is idle, and otherwise once more when it
 * has finished and rested. Slow work rests longer, so that no page can swamp the server. Beside a
 * CPU run it also waits for the page's next round, unless it is asked for through `promptly`.
 *
 * @param {(isDropped: () => boolean) => Promise<void>} work
 * @param {number | (() => number)} restMilliseconds
 */
export function paced(work, restMilliseconds, timesTheWork = 4) {
  let isBusy = false;
  let isPrompt = false;
  let wantedAt = -1;
  let stopWaiting = () => {};
  const ask = async () => {
    wantedAt = droppings;
    if (isBusy) return;
    isBusy = true;
    while (wantedAt === droppings) {
      if (isSparing() && !isPrompt) {
        await new Promise((resolve) => {
          stopWaiting = joinNextRound(() => resolve(null));
        });
        if (wantedAt !== droppings) break;
      }
      const [askedAt, isOfRound] = [wantedAt, isSparing() && !isPrompt];
      wantedAt = -1;
      isPrompt = false;
      const began = performance.now();
      try {
        await counted(() => work(() => askedAt !== droppings), isOfRound);
      } catch (error) {
        // A lost connection is shown by the stream, whose next "ready" asks again.
        if (!(error instanceof Unreachable)) reportError(error);
      }
      const least = typeof restMilliseconds === "number" ? restMilliseconds : restMilliseconds();
      const rest = Math.max(least, timesTheWork * (performance.now() - began));
      await new Promise((resolve) => setTimeout(resolve, rest));
    }
    isBusy = false;
  };
  const promptly = () => {
    isPrompt = true;
    ask();
    stopWaiting();
  };
  return Object.assign(ask, { promptly });
}

class Unreachable extends Error {}

/** @param {string | URL} address */
export async function fetchText(address) {
  try {
    const response = await fetch(address);
    const { status, redirected } = response;
    return { text: await response.text(), status, ok: response.ok && !redirected };
  } catch (cause) {
    throw new Unreachable("The server did not answer.", { cause });
  }
}
