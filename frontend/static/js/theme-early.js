// A classic script, so that the chosen theme is in place before the first paint.
try {
  const theme = localStorage.getItem("fitscope-theme");
  if (theme) document.documentElement.dataset.theme = theme;
} catch {
  // Storage is blocked, so the system's theme stands.
}
