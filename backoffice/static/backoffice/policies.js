// The editor's calendar: a row for each field of days. The fields hold the values, so it works without this too.
const grid = document.getElementById("day-grid");
const fields = [...document.querySelectorAll("[data-days]")];
const LONGEST = 366;
// As many as fit on a laptop. A longer calendar goes on in another table below.
const DAYS_IN_A_ROW = 29;
function daysOf(field) {
  const typed = field.value.replace(/[\u2212\u2013\u2014]/g, "-").match(/-?\d+/g) ?? [];
  return typed.map(Number).filter((day) => Math.abs(day) <= LONGEST);
}

function toggle(field, day) {
  const others = field.dataset.days === "many" ? daysOf(field).filter((other) => other !== day) : [];
  const days = daysOf(field).includes(day) ? others : [...others, day];
  field.value = days.sort((a, b) => a - b).join(", ");
  draw();
  grid.querySelector(`.${field.name} [data-day="${day}"]`)?.focus();
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function draw() {
  const used = fields.flatMap(daysOf);
  const first = Math.min(-7, Math.min(...used) - 1);
  const last = Math.max(21, Math.max(...used) + 5);
  const days = Array.from({ length: last - first + 1 }, (_, place) => first + place);
  const tables = [];
  while (days.length) tables.push(tableOf(days.splice(0, DAYS_IN_A_ROW)));
  grid.replaceChildren(...tables);
}

function tableOf(days) {
  const table = document.createElement("table");
  const head = add(table, "tr");
  add(head, "td");
  for (const day of days) add(head, "th", { textContent: day, scope: "col", className: day ? "" : "due" });
  for (const field of fields) {
    const label = field.labels[0].textContent;
    const chosen = daysOf(field);
    const row = add(table, "tr", { className: field.name });
    add(row, "th", { textContent: label, scope: "row" });
    for (const day of days) {
      const cell = add(row, "td", { className: day ? "" : "due" });
      if (day < 0 !== (field.name === "reminder_days")) continue;
      const button = add(cell, "button", { type: "button", onclick: () => toggle(field, day) });
      Object.assign(button, { ariaLabel: `${label}: ${day}`, ariaPressed: chosen.includes(day) });
      button.dataset.day = day;
    }
  }
  return table;
}

if (grid) {
  draw();
  for (const field of fields) field.addEventListener("input", draw);
  // A message at the top of the page, such as why nothing was saved, must stay in view.
  if (!grid.closest("form").dataset.refused) document.getElementById("preview")?.scrollIntoView();
}
