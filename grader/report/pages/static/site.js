// Every page works without this. It keeps parts marked data-live="SECONDS" up to date, and shows times as local ones.
"use strict";

const TIME = new Intl.DateTimeFormat(undefined, {
  month: "short", day: "numeric", year: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short",
});
const served = new Map();
const sent = new WeakMap();
const DOUBLE_CLICK_MS = 1500;

function adorn(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    time.title = time.textContent;
    time.textContent = TIME.format(new Date(time.dateTime));
  }
  for (const text of root.querySelectorAll(".dated")) {
    text.textContent = text.textContent.replace(/(\d{4}-\d\d-\d\d) (\d\d:\d\d) UTC/g, (_, day, time) => TIME.format(new Date(`${day}T${time}Z`)));
  }
  for (const row of root.querySelectorAll("tr[data-user]")) {
    row.classList.toggle("own", row.dataset.user === document.body.dataset.user);
  }
}

// Keeps what the reader has opened or scrolled, and where their keyboard is. A form that they are filling in is left alone.
function replace(part, fresh) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  if (served.get(part.id) === fresh.innerHTML || focused?.matches("input, select")) return;
  served.set(part.id, fresh.innerHTML);
  const old = [...part.querySelectorAll("[id]")].map((each) => ({ id: each.id, open: each.open, left: each.scrollLeft }));
  part.dataset.live = fresh.dataset.live;
  part.replaceChildren(...fresh.childNodes);
  adorn(part);
  for (const { id, open } of old) if (open) document.getElementById(id)?.setAttribute("open", "");
  for (const { id, left } of old) if (left) document.getElementById(id)?.scrollTo({ left });
  if (focused?.id) document.getElementById(focused.id)?.focus({ preventScroll: true });
}

// Rows that come or go above must not move the one that is being read.
function keepingPlace(update) {
  const inView = (row) => row.nextElementSibling.getBoundingClientRect().bottom > 0 && row.getBoundingClientRect().top < innerHeight;
  const row = [...document.querySelectorAll("tr[id]:has(details[open])")].find(inView);
  const top = row?.getBoundingClientRect().top;
  update();
  const now = row && document.getElementById(row.id);
  if (now) scrollBy(0, now.getBoundingClientRect().top - top);
}

async function keepLive() {
  for (;;) {
    const parts = [...document.querySelectorAll("[data-live]")].filter((part) => part.dataset.live > 0);
    if (!parts.length) return;
    await new Promise((wake) => setTimeout(wake, 1000 * Math.min(...parts.map((part) => part.dataset.live))));
    if (document.hidden) continue;
    // The server may be restarting: the next try will tell.
    const text = await fetch(document.body.dataset.address ?? location.href).then((reply) => (reply.ok ? reply.text() : "")).catch(() => "");
    const page = new DOMParser().parseFromString(text, "text/html");
    keepingPlace(() => {
      for (const part of parts) {
        const fresh = page.getElementById(part.id);
        if (fresh) replace(part, fresh);
      }
    });
  }
}

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  const again = Date.now() - (sent.get(event.target) ?? 0) < DOUBLE_CLICK_MS;
  if (again || (question && !confirm(question))) event.preventDefault();
  else sent.set(event.target, Date.now());
});
document.addEventListener("click", (event) => {
  const source = event.target.closest("[data-discards]") && document.getElementById("source");
  if (source && source.value !== source.defaultValue && !confirm("Discard what you wrote in the editor?")) event.preventDefault();
});
for (const part of document.querySelectorAll("[data-live]")) served.set(part.id, part.innerHTML);
adorn(document);
keepLive();
