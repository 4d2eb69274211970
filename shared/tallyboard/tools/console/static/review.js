// Comments on lines. They are kept in the browser until the verdict, since a phone drops its tabs.

const form = document.querySelector("form.verdict");
const DRAFTS = "tallyboard.review";

function commentOn(row) {
  if (row.nextElementSibling?.matches("textarea")) return row.nextElementSibling;
  const box = document.createElement("textarea");
  box.name = `line:${row.closest("[data-file]").dataset.file}:${row.dataset.row}`;
  box.ariaLabel = box.placeholder = `Comment on line ${row.firstChild.textContent}`;
  row.after(box);
  return box;
}

function restore({ id, texts }) {
  for (const [name, text] of id === form.id ? texts : []) {
    const [, file, row] = name.split(":");
    const line = form.querySelector(`[data-file="${file}"] [data-row="${row}"]`);
    const box = line ? commentOn(line) : form.elements[name];
    if (box) box.value ||= text;
  }
}

if (form) {
  restore(JSON.parse(localStorage.getItem(DRAFTS) ?? "{}"));
  form.addEventListener("click", ({ target }) => {
    if (target.matches("[data-row] > button")) commentOn(target.parentNode).focus();
  });
  form.addEventListener("input", () => {
    const texts = [...form.querySelectorAll("textarea")].map((box) => [box.name, box.value]);
    localStorage.setItem(DRAFTS, JSON.stringify({ id: form.id, texts: texts.filter(([, text]) => text) }));
  });
}
