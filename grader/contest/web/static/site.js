// Every page works without this. It keeps parts marked data-live="SECONDS" up to date, and shows times as local ones.
"use strict";

const TIME = new Intl.DateTimeFormat(undefined, {
  month: "short", day: "numeric", year: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short",
});
const served = new Map();

function adorn(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    time.title = time.textContent;
    time.textContent = TIME.format(new Date(time.dateTime));
  }
  for (const row of root.querySelectorAll("tr[data-user]")) {
    row.classList.toggle("own", row.dataset.user === document.body.dataset.user);
  }
}

// Keeps what the reader has opened, and where their keyboard is. A part that they are typing in is left alone.
function replace(part, fresh) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  if (served.get(part.id) === fresh.innerHTML || focused?.matches("input, select")) return;
  served.set(part.id, fresh.innerHTML);
  const opened = [...part.querySelectorAll("details[open][id]")].map((each) => each.id);
  part.dataset.live = fresh.dataset.live;
  part.replaceChildren(...fresh.childNodes);
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  if (focused?.id) document.getElementById(focused.id)?.focus({ preventScroll: true });
  adorn(part);
}

async function keepLive() {
  for (;;) {
    const parts = [...document.querySelectorAll("[data-live]")].filter((part) => part.dataset.live > 0);
    if (!parts.length) return;
    await new Promise((wake) => setTimeout(wake, 1000 * Math.min(...parts.map((part) => part.dataset.live))));
    if (document.hidden) continue;
    // The server may be restarting: the next try will tell.
    const text = await fetch(location.href).then((reply) => (reply.ok ? reply.text() : "")).catch(() => "");
    const page = new DOMParser().parseFromString(text, "text/html");
    for (const part of parts) {
      const fresh = page.getElementById(part.id);
      if (fresh) replace(part, fresh);
    }
  }
}

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
for (const part of document.querySelectorAll("[data-live]")) served.set(part.id, part.innerHTML);
adorn(document);
keepLive();
