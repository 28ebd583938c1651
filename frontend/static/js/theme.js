// Light and dark: the system's choice, until the user makes one.

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function currentTheme() {
  return document.documentElement.dataset.theme ?? (systemIsDark.matches ? "dark" : "light");
}

/** @param {() => void} changed */
export function startThemeSwitch(changed) {
  systemIsDark.addEventListener("change", changed);
  document.getElementById("theme")?.addEventListener("click", () => {
    const theme = currentTheme() === "dark" ? "light" : "dark";
    document.documentElement.dataset.theme = theme;
    changed();
    localStorage.setItem("fitscope-theme", theme);
  });
}
