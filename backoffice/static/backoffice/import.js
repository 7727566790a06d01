// The server keeps no file, and a page load would empty the input. So each step is fetched, and set around it.
function refuse(form, reason) {
  const alert = form.querySelector(".refusal");
  alert.textContent = reason;
  alert.hidden = false;
  alert.scrollIntoView({ block: "center" });
}

let latestStep = 0;

async function takeStep(form) {
  const file = form.elements.file;
  if (!file.files.length) return;
  if (file.files[0].size > form.dataset.mostBytes) return refuse(form, form.dataset.tooLarge);
  const step = ++latestStep;
  form.ariaBusy = true;
  const answer = await fetch(form.action, { method: "POST", body: new FormData(form) }).catch(() => null);
  const page = new DOMParser().parseFromString((await answer?.text()) ?? "", "text/html");
  if (step !== latestStep) return;
  form.ariaBusy = false;
  const next = page.querySelector("form.importing");
  if (!next) return refuse(form, form.dataset.notSent);
  next.elements.file.replaceWith(file);
  form.replaceWith(next);
  const result = next.querySelector("#result");
  (result ?? file).focus({ preventScroll: true });
  result?.scrollIntoView();
}

document.addEventListener("submit", (event) => {
  // The import itself leaves this page.
  if (event.defaultPrevented || !event.target.matches(".importing") || event.submitter?.name === "seen") return;
  event.preventDefault();
  takeStep(event.target);
});

function choiceChanged({ target }) {
  const form = target.closest("form.importing");
  if (!form) return;
  // The result was of the earlier choices.
  form.querySelector("#result")?.remove();
  if (target.type === "file") return void takeStep(form);
  const samples = target.closest("tr")?.querySelector(".samples");
  if (samples) samples.textContent = JSON.parse(document.getElementById("samples").textContent)[target.value] ?? "";
}
document.addEventListener("change", choiceChanged, { capture: true });

// A browser does not report choosing the same file again, which is what follows correcting it.
document.addEventListener("click", ({ target }) => {
  if (target.matches(".importing [type=file]")) target.value = "";
});
