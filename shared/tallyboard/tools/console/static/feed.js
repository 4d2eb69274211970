// The feed on Home: older items come as it is scrolled, and newer ones when the board changes.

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

export function watchTheEnd() {
  for (const link of document.querySelectorAll("[data-feed] [data-older]")) nearTheEnd.observe(link);
}

export async function addNews() {
  const feed = document.querySelector("[data-feed]");
  if (!feed) return;
  const items = await fetchItems(`/feed?after=${feed.querySelector("[data-seq]")?.dataset.seq ?? 0}`);
  // More came than one answer holds, so what is shown no longer joins on to it.
  if (items.querySelector("[data-older]")) feed.replaceChildren();
  if (items.firstElementChild) feed.querySelector(".placeholder")?.remove();
  feed.prepend(...items.children);
  watchTheEnd();
}
