"use strict";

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
