// Comments on lines. They are kept in the browser until the verdict, since a phone drops its tabs.

const form = document.querySelector("form.verdict");
const DRAFTS = "tallyboard.reviews", KEPT = 20;
const drafts = () => JSON.parse(localStorage.getItem(DRAFTS) ?? "[]");

function commentOn(row) {
  if (row.nextElementSibling?.matches("textarea")) return row.nextElementSibling;
  const box = document.createElement("textarea");
  box.name = `line:${row.closest("[data-file]").dataset.file}:${row.dataset.row}`;
  box.ariaLabel = box.placeholder = `Comment on line ${row.firstChild.textContent}`;
  row.after(box);
  return box;
}

function restore(texts) {
  for (const [name, text] of texts) {
    const [, file, row] = name.split(":");
    const line = form.querySelector(`[data-file="${file}"] [data-row="${row}"]`);
    const box = line ? commentOn(line) : form.elements[name];
    if (box) box.value ||= text;
  }
}

if (form) {
  restore(drafts().find(({ id }) => id === form.id)?.texts ?? []);
  form.addEventListener("click", ({ target }) => {
    if (target.matches("[data-row] > button")) commentOn(target.parentNode).focus();
  });
  form.addEventListener("input", () => {
    const texts = [...form.querySelectorAll("textarea")].map((box) => [box.name, box.value]);
    const others = drafts().filter(({ id }) => id !== form.id).slice(-KEPT);
    localStorage.setItem(DRAFTS, JSON.stringify([...others, { id: form.id, texts: texts.filter(([, text]) => text) }]));
  });
}
