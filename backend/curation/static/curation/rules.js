// Line numbers for the rules editor, since its error messages refer to lines. An invisible copy of the text lies behind
// the editor and wraps as it does, which aligns the numbers and gives the editor its height.

/** @param {HTMLTextAreaElement} editor */
function addLineNumbers(editor) {
  const copy = document.createElement("div");
  copy.className = "rule-lines";
  copy.ariaHidden = "true";
  const container = document.createElement("div");
  container.className = "rule-editor";
  editor.before(container);
  container.append(copy, editor);

  function updateCopy() {
    const lines = editor.value.split("\n").map((textContent) => {
      return Object.assign(document.createElement("div"), { textContent });
    });
    copy.replaceChildren(...lines);
  }

  editor.addEventListener("input", updateCopy);
  updateCopy();
}

for (const editor of document.querySelectorAll("textarea")) {
  if (editor.classList.contains("rules")) addLineNumbers(editor);
}
