// An address such as /runs/ID#profile leads to the tab of that name.

const tab = document.getElementById(`tab-${location.hash.slice(1)}`);
if (tab instanceof HTMLAnchorElement && !tab.ariaCurrent) location.replace(tab.href);
