// Buttons that copy a read-only field.

for (const button of document.querySelectorAll("button")) {
  const field = document.getElementById(button.dataset.copy ?? "");
  if (!(field instanceof HTMLInputElement)) continue;
  button.addEventListener("click", async () => {
    field.select();
    if (!isSecureContext) return; // it has no clipboard API, and the text stays selected
    await navigator.clipboard.writeText(field.value);
    button.textContent = "Copied";
  });
}
