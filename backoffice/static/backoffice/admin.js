document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.copy) return;
  // The clipboard exists only over HTTPS and on loopback.
  if (!navigator.clipboard) return void prompt(target.textContent, target.dataset.copy);
  await navigator.clipboard.writeText(target.dataset.copy);
  target.textContent = target.dataset.copied;
});

// The server acts once whatever arrives; this keeps a second click from discarding the first one's answer.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!("once" in form.dataset)) return;
  if (form.dataset.once) return event.preventDefault();
  form.dataset.once = "sent";
  setTimeout(() => (form.dataset.once = ""), 3000);
});

// A page load empties a file input, so an upload's preview is fetched and set around the chosen file.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  const file = form.querySelector("[type=file]");
  if (event.defaultPrevented || !file || !("previews" in form.dataset) || form.elements.seen.value) return;
  event.preventDefault();
  const answer = await fetch(form.action, { method: "POST", body: new FormData(form) }).catch(() => null);
  const page = new DOMParser().parseFromString((await answer?.text()) ?? "", "text/html");
  const previewed = page.querySelector("form[data-previews]");
  // Whatever went wrong, sending the form in the usual way shows it.
  if (!previewed) return form.submit();
  previewed.querySelector("[type=file]").replaceWith(file);
  form.replaceWith(previewed);
  watchTables();
});

function fileChosen(event) {
  const { type, form } = event.target;
  if (type !== "file") return;
  // The theme's own listener throws on any file input but its own widget.
  event.stopPropagation();
  if (!("previews" in form.dataset)) return;
  form.elements.seen.value = form.dataset.once = "";
  form.requestSubmit();
}
document.addEventListener("change", fileChosen, { capture: true });


// A menu is the popover after its button. The browser closes it on Escape or a click elsewhere.
document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-menu]");
  if (button) button.popoverTargetElement = button.nextElementSibling;
});

function placeMenu(menu) {
  const edge = 8;
  const button = menu.previousElementSibling.getBoundingClientRect();
  const { width, height } = menu.getBoundingClientRect();
  const { clientWidth, clientHeight } = document.documentElement;
  const left = button.left + width + edge > clientWidth ? button.right - width : button.left;
  const top = button.bottom + height + edge > clientHeight ? button.top - height - 4 : button.bottom + 4;
  menu.style.left = `${Math.max(edge, left)}px`;
  menu.style.top = `${Math.max(edge, top)}px`;
}

function menuToggles({ target: menu, newState }) {
  if (!menu.matches(".menu")) return;
  menu.previousElementSibling.ariaExpanded = newState === "open";
  if (newState !== "open") return;
  // It has no size until it is open, and must be in its place before it is drawn.
  requestAnimationFrame(() => {
    placeMenu(menu);
    menu.querySelector(".act").focus({ preventScroll: true });
  });
}
document.addEventListener("beforetoggle", menuToggles, { capture: true });

const openMenu = () => document.querySelector(".menu:popover-open");
for (const change of ["scroll", "resize"]) {
  window.addEventListener(change, () => openMenu() && placeMenu(openMenu()), { capture: true });
}

document.addEventListener("keydown", (event) => {
  const items = [...(openMenu()?.querySelectorAll(".act") ?? [])];
  const at = items.indexOf(document.activeElement);
  const to = { ArrowDown: (at + 1) % items.length, ArrowUp: Math.max(at, 0) - 1, Home: 0, End: -1 }[event.key];
  if (!items.length || to === undefined) return;
  event.preventDefault();
  items.at(to).focus();
});

document.addEventListener("focusin", ({ target }) => {
  if (openMenu() && !openMenu().parentElement.contains(target)) openMenu().hidePopover();
});

// On a phone the sidebar lies over the page.
function showSidebar(wanted) {
  const sidebar = document.getElementById("sidebar");
  if (!sidebar || sidebar.classList.contains("is-open") === wanted) return;
  sidebar.classList.toggle("is-open", wanted);
  const opener = document.querySelector(".opens-sidebar");
  opener.ariaExpanded = wanted;
  (wanted ? sidebar.querySelector("a") : opener).focus();
}
document.addEventListener("click", ({ target }) => {
  if (!target.closest("#sidebar")) showSidebar(Boolean(target.closest(".opens-sidebar")));
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && showSidebar(false));


// No table scrolls sideways. One that is too wide is set tighter, and failing that each row becomes a card.
function fitTable(box) {
  const isTooWide = () => box.scrollWidth > box.clientWidth;
  box.classList.remove("is-tight", "is-stacked");
  const headings = [...box.querySelectorAll("thead tr > *")].map((cell) => cell.textContent.trim());
  const isOnPhone = box.clientWidth < 480 && headings.length > 3;
  if (!isOnPhone && !isTooWide()) return;
  for (const cell of box.querySelectorAll(":is(tbody, tfoot) td")) {
    cell.classList.toggle("has-long-word", /\S{17}/.test(cell.innerText));
    if (headings[cell.cellIndex]) cell.dataset.label = headings[cell.cellIndex];
  }
  box.classList.add("is-tight");
  if (isOnPhone || isTooWide()) box.classList.replace("is-tight", "is-stacked");
}

const widths = new WeakMap();
const tables = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    if (widths.get(target) === target.clientWidth) continue;
    widths.set(target, target.clientWidth);
    // Changing a box's height inside the observer would be reported as an error.
    requestAnimationFrame(() => fitTable(target));
  }
});
function watchTables() {
  for (const box of document.querySelectorAll(".fits")) tables.observe(box);
}
document.addEventListener("DOMContentLoaded", watchTables);
document.fonts.addEventListener("loadingdone", () => document.querySelectorAll(".fits").forEach(fitTable));

document.addEventListener("click", ({ target }) => {
  if ("back" in target.dataset) history.back();
  if (!("ticksAll" in target.dataset)) return;
  for (const box of document.querySelectorAll("[name=_selected_action]")) box.checked = target.checked;
});
