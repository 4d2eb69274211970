// Countdowns, the live feed and bookmarks. Every page and form works without this.
"use strict";

const POLL_MS = 2000;
const BOOKMARKS = "tallyboard.bookmarks";

function tick() {
  for (const time of document.querySelectorAll("[data-until]")) {
    const left = Math.floor(time.dataset.until - Date.now() / 1000);
    const [hours, minutes] = [Math.floor(left / 3600), Math.floor(left / 60) % 60];
    const clock = `${minutes}:${String(left % 60).padStart(2, "0")}`;
    time.textContent = left <= 0 ? "expired" : `${hours ? `${hours} h ${minutes} min` : clock} left`;
  }
}

async function fetchItems(url) {
  const response = await fetch(`${url}&bare`);
  if (!response.ok) throw new Error(response.statusText);
  const holder = document.createElement("template");
  holder.innerHTML = await response.text();
  return holder.content;
}

const nearTheEnd = new IntersectionObserver(async (seen) => {
  for (const { target: link, isIntersecting } of seen) {
    if (!isIntersecting) continue;
    nearTheEnd.unobserve(link);
    // If this fails, the link is still there to follow.
    const items = await fetchItems(link.href).catch(() => null);
    if (items) link.parentNode.replaceWith(items);
    if (items) watchTheEnd();
  }
});

function watchTheEnd() {
  for (const link of document.querySelectorAll("[data-live] [data-older]")) nearTheEnd.observe(link);
}

async function follow(feed, state) {
  if (!document.hidden) {
    try {
      const items = await fetchItems(`/feed?after=${feed.querySelector("[data-seq]")?.dataset.seq ?? 0}`);
      // More came than one answer holds, so what is shown no longer joins on to it.
      const older = items.querySelector("[data-older]");
      if (older) feed.replaceChildren();
      if (items.firstElementChild) feed.querySelector(".placeholder")?.remove();
      feed.prepend(...items.children);
      watchTheEnd();
      state.textContent = "live";
    } catch {
      state.textContent = "the board is not answering";
    }
    state.classList.toggle("down", state.textContent !== "live");
  }
  setTimeout(follow, POLL_MS, feed, state);
}

function bookmarks() {
  return new Map(JSON.parse(localStorage.getItem(BOOKMARKS) ?? "[]"));
}

function showBookmarks() {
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

// A refused form is shown at the address that it was sent to, which Back could not open again.
const refused = document.querySelector("[data-form-page]");
if (refused) history.replaceState(null, "", refused.dataset.formPage);

tick();
setInterval(tick, 1000);
showBookmarks();
const feed = document.querySelector("[data-live]");
if (feed) follow(feed, document.querySelector("[data-live-state]"));
