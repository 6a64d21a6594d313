"use strict";

// The path under which the pages lie is secret, and can be renewed. Unlike a cookie, this storage is for one port only,
// so it can lead a bookmark that lacks the path to its page.
const { home } = document.documentElement.dataset;
if (home) {
  localStorage.setItem("home", home);
} else {
  const [known, page] = [localStorage.getItem("home"), location.pathname.match(/\/datasets\/.*/)?.[0] ?? "/"];
  if (known && !location.pathname.startsWith(known)) location.replace(known + page + location.search);
}

// A second click would only be told that the run is no longer waiting.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (form.classList.contains("busy")) event.preventDefault();
  form.classList.add("busy");
});
addEventListener("pageshow", () => document.querySelector("form.busy")?.classList.remove("busy"));

for (const diagram of document.querySelectorAll(".diagram")) {
  const follow = (event) => {
    const name = event.target.closest("[data-box]")?.dataset.box;
    diagram.classList.toggle("following", Boolean(name));
    for (const line of diagram.querySelectorAll("path")) {
      line.classList.toggle("followed", line.dataset.from === name || line.dataset.to === name);
    }
  };
  for (const kind of ["pointerover", "pointerleave", "focusin"]) diagram.addEventListener(kind, follow);
}

for (const current of document.querySelectorAll("nav [aria-current]")) {
  const bar = current.parentElement;
  bar.scrollLeft = current.offsetLeft - bar.offsetLeft - (bar.clientWidth - current.clientWidth) / 2;
}
