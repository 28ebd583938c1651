// An address such as /runs/ID#profile leads to the tab of that name.

const name = location.hash.slice(1);
const tab = document.getElementById(`tab-${name}`);
if (tab instanceof HTMLAnchorElement && !tab.ariaCurrent) location.replace(tab.href);
