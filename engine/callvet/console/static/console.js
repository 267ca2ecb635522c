// Every page works without this script. It shows mistakes as they are typed, and shows work that takes time.
"use strict";

// A form with `data-check` is posted there after each pause in typing. The answer has [text, hint] by field name.
for (const form of document.querySelectorAll("form[data-check]")) {
  const inputs = [...form.elements].filter((input) => input.hasAttribute("aria-describedby"));
  const touched = new Set(inputs.filter((input) => input.getAttribute("aria-invalid") === "true"));
  let timer, latest = 0;

  async function check() {
    const mine = ++latest;
    const answer = await fetch(form.dataset.check, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    const mistakes = answer.ok && !answer.redirected ? await answer.json() : null;
    if (mine !== latest || !mistakes) return;
    for (const input of inputs) {
      // A cell that is still blank has not been reached yet.
      const [text, hint] = ((input.value || touched.has(input)) && mistakes[input.name]) || ["", ""];
      const place = document.getElementById(input.getAttribute("aria-describedby"));
      input.setAttribute("aria-invalid", Boolean(text));
      place.querySelector(".mistake").textContent = text;
      place.querySelector(".hint").textContent = hint;
    }
  }

  function typed(event) {
    touched.add(event.target);
    clearTimeout(timer);
    if (!event.isComposing) timer = setTimeout(check, 300); // half-typed pinyin is no mistake
  }

  for (const input of inputs) {
    input.addEventListener("input", typed);
    input.addEventListener("compositionend", typed);
  }
}

// A second click must not post a form twice. One with `data-busy` also says what it is waiting for.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  if (form.hasAttribute("aria-busy")) return event.preventDefault();
  form.setAttribute("aria-busy", "true");
  if (form.dataset.busy) {
    const shown = Object.assign(document.createElement("div"), { className: "progress busy", role: "status" });
    shown.append(form.dataset.busy, document.createElement("progress"));
    form.append(shown);
  }
});
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form[aria-busy]")) form.removeAttribute("aria-busy");
  for (const shown of document.querySelectorAll(".progress.busy")) shown.remove();
});

for (const select of document.querySelectorAll("[data-submit]")) {
  select.addEventListener("change", () => select.form.requestSubmit());
}

// Progress is fetched again until it is gone. Then the page is loaded afresh, unless the person has begun to type.
let hasTyped = false;
document.addEventListener("input", () => (hasTyped = true));

async function refresh() {
  const shown = document.querySelector("[data-refresh]");
  try {
    const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
    const fresh = page.querySelector("[data-refresh]");
    if (!fresh) return hasTyped ? shown.remove() : location.reload();
    fresh.querySelector("noscript")?.remove();
    shown.replaceChildren(...fresh.childNodes);
  } catch {
    // The console is restarting, or the network is down.
  }
  setTimeout(refresh, 700);
}
if (document.querySelector("[data-refresh]")) setTimeout(refresh, 400);
