// The server may be under a proxy's path, which this file's own address shows.

/** @param {string} path From the server's root, as in "api/v1/events". */
export function own(path) {
  return new URL(`../../${path}`, import.meta.url).href;
}
