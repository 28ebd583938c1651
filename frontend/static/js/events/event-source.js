// The connection to the server's event stream. It runs in a shared worker where there is one.

import { own } from "../addresses.js";

/**
 * @typedef {object} News
 * @property {string} type One of the server's event types, or "offline".
 * @property {Record<string, any>} data
 */

const NAMES = "ready job answer run progress epoch evidence samples output devices device_samples";
const TYPES = NAMES.split(" ");
const RETRY_MILLISECONDS = 1000;

/**
 * @param {(news: News) => void} deliver
 * @returns {() => void} Closes the connection.
 */
export function connect(deliver) {
  /** @type {EventSource} */
  let source;
  let timer = 0;
  let isClosed = false;
  const open = () => {
    source = new EventSource(own("api/v1/events"));
    for (const type of TYPES) {
      source.addEventListener(type, (event) => deliver({ type, data: JSON.parse(event.data) }));
    }
    // The browser gives up for good after an error status, such as a proxy's 502.
    source.onerror = async () => {
      const refused = source.readyState === EventSource.CLOSED;
      source.close();
      const signedOut = await isSignedOut();
      if (isClosed) return;
      deliver({ type: "offline", data: { refused, signedOut } });
      timer = setTimeout(open, RETRY_MILLISECONDS);
    };
  };
  open();
  return () => {
    isClosed = true;
    clearTimeout(timer);
    source.close();
  };
}

/** A stream does not say why it ended. */
async function isSignedOut() {
  const signal = AbortSignal.timeout(RETRY_MILLISECONDS);
  const answer = await fetch(own("api/v1/me"), { signal }).catch(() => null);
  return answer?.status === 401;
}
