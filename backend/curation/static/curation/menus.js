// Closes an open menu on Escape, and when the focus or a click goes elsewhere.

for (const menu of document.querySelectorAll("details")) {
  if (!menu.classList.contains("menu")) continue;
  menu.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    menu.open = false;
    menu.querySelector("summary")?.focus();
  });
  for (const type of ["focusin", "click"]) {
    document.addEventListener(type, (event) => {
      if (!event.composedPath().includes(menu)) menu.open = false;
    });
  }
}
