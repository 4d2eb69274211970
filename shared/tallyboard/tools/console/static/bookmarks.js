// Bookmarks, which the browser keeps.

const BOOKMARKS = "tallyboard.bookmarks";

function bookmarks() {
  return new Map(JSON.parse(localStorage.getItem(BOOKMARKS) ?? "[]"));
}

export function showBookmarks() {
  const saved = bookmarks();
  for (const button of document.querySelectorAll("[data-bookmark]")) {
    button.hidden = false;
    button.setAttribute("aria-pressed", saved.has(button.dataset.bookmark));
  }
  const section = document.querySelector("[data-bookmarks]");
  for (const [path, title] of section ? saved : []) {
    if (!/^\/\w+\/\d+$/.test(path)) continue;
    const link = Object.assign(document.createElement("a"), { href: path, textContent: title });
    section.querySelector("ul").appendChild(document.createElement("li")).append(link);
    section.hidden = false;
  }
}

document.addEventListener("click", ({ target }) => {
  const { bookmark: path, title } = target.dataset ?? {};
  if (!path) return;
  const saved = bookmarks();
  if (!saved.delete(path)) saved.set(path, title);
  localStorage.setItem(BOOKMARKS, JSON.stringify([...saved]));
  showBookmarks();
});
