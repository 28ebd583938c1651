// A button with `data-copy` copies the text of the element that has that id.

document.addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLElement) || !target.dataset.copy) return;
  const source = document.getElementById(target.dataset.copy);
  if (!source) return;
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    target.textContent = "Copied";
  } catch {
    // A page served over plain HTTP from another machine has no clipboard.
    getSelection()?.selectAllChildren(source);
    target.textContent = "Selected";
  }
  setTimeout(() => {
    target.textContent = "Copy";
  }, 2000);
});
