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
