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
