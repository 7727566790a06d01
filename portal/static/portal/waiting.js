// Asks quietly whether the bank has answered. Reloading would send a screen reader back to the top every time.
const { next, seconds } = document.currentScript.dataset;
const news = (page) => [...page.querySelectorAll("main :is(h1, p):not([role=timer])")].map((one) => one.textContent).join();

async function ask(address) {
  const reply = await fetch(address).catch(() => null);
  if (!reply || reply.status === 429 || reply.status >= 500) return later(address);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (news(page) !== news(document)) return location.replace(address);
  document.querySelector("[role=timer]")?.replaceChildren(page.querySelector("[role=timer]").textContent);
  later(page.querySelector("script[data-next]")?.dataset.next);
}

function later(address) {
  if (address) setTimeout(ask, seconds * 1000, address);
}

later(next);
