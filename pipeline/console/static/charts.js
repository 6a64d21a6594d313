"use strict";

// Draws the figures that the server put in the page, and changes filters without loading Plotly again.

const main = document.querySelector("main");
const AXIS = { automargin: true, fixedrange: true, gridcolor: "#e9edf0", zerolinecolor: "#cdd5db", ticklabelstandoff: 6 };
const CONFIG = { displayModeBar: false, responsive: true, showTips: false };
let pending = null;

function layoutFor(own) {
  return {
    font: { family: getComputedStyle(main).fontFamily, size: 12, color: "#5b6b77" },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    hovermode: "closest",
    hoverlabel: { bgcolor: "#17242d", bordercolor: "#17242d", font: { color: "#fff" } },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
    dragmode: false,
    bargap: 0.25,
    // By default, a low chart cuts its labels off to keep more room than one row needs.
    minreducedheight: 20,
    ...own,
    margin: { l: 8, r: 8, t: 12, b: 24, ...own.margin },
    xaxis: { ...AXIS, ...own.xaxis },
    yaxis: { ...AXIS, ...own.yaxis },
  };
}

function fitMap(data, layout, width) {
  const scale = Math.min(1, width / layout.height);
  layout.height = Math.min(layout.height, width + 40);
  for (const { marker, textfont } of data) {
    if (Array.isArray(marker?.size)) marker.size = marker.size.map((size) => size * scale);
    if (textfont) textfont.size = Math.max(8, textfont.size * scale);
  }
  // A finger that crosses the map means to scroll the page.
  if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
}

async function drawAll() {
  const charts = [...main.querySelectorAll(".chart")].map((chart) => [chart, JSON.parse(chart.textContent)]);
  // All heights first, so that the page does not jump while they are drawn.
  for (const [chart, { data, layout }] of charts) {
    chart.replaceChildren();
    if (chart.classList.contains("map")) fitMap(data, layout, chart.clientWidth);
    chart.style.height = `${layout.height}px`;
  }
  for (const [chart, { data, layout }] of charts) {
    await Plotly.newPlot(chart, data.map((trace) => ({ hoverinfo: "text", ...trace })), layoutFor(layout), CONFIG);
    chart.on("plotly_click", ({ points }) => points[0].customdata && show(points[0].customdata));
    chart.on("plotly_hover", ({ points }) => chart.classList.toggle("clickable", Boolean(points[0].customdata)));
    chart.on("plotly_unhover", () => chart.classList.remove("clickable"));
  }
  main.setAttribute("aria-busy", "false");
}

// A field that is put in anew starts over, so the next digit of a day would go to the month.
function replaceAround(field, twin) {
  for (let [kept, fresh] = [field, twin]; kept !== main; [kept, fresh] = [kept.parentNode, fresh.parentNode]) {
    const siblings = [...fresh.parentNode.childNodes];
    for (const node of [...kept.parentNode.childNodes]) if (node !== kept) node.remove();
    kept.before(...siblings.slice(0, siblings.indexOf(fresh)));
    kept.after(...siblings.slice(siblings.indexOf(fresh) + 1));
    kept.className = fresh.className;
  }
  field.dataset.shown = twin.value;
}

async function show(address, { remember = true, byForm = false } = {}) {
  pending?.abort();
  const { signal } = (pending = new AbortController());
  main.setAttribute("aria-busy", "true");
  let page;
  try {
    const response = await fetch(address, { signal });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    if (!signal.aborted) location.assign(address); // The browser then says what is wrong.
    return;
  }
  if (remember) history.pushState(null, "", address);
  const [focused, scrolled] = [document.activeElement, scrollY];
  main.querySelectorAll(".chart").forEach(Plotly.purge);
  const twin = byForm && focused.matches("input") && page.getElementById(focused.id);
  if (twin) {
    replaceAround(focused, twin);
  } else {
    main.replaceChildren(...page.querySelector("main").childNodes);
    document.getElementById(focused.id)?.focus({ preventScroll: true });
  }
  const drawn = drawAll();
  scrollTo(0, scrolled);
  await drawn;
}

function apply(form) {
  const chosen = [...new FormData(form)].filter(([, value]) => value);
  show(form.getAttribute("action") + (chosen.length ? `?${new URLSearchParams(chosen)}` : ""), { byForm: true });
}

main.addEventListener("change", ({ target }) => {
  // A date changes at each digit that is typed, long before it is whole.
  if (target.type === "date" && !target.validity.valid) return;
  for (const name of target.dataset.clears?.split(" ").filter(Boolean) ?? []) {
    document.getElementById(`filter-${name}`).value = "";
  }
  apply(target.form);
});
main.addEventListener("focusout", ({ target }) => {
  if (target.type === "date" && !target.validity.valid) target.value = target.dataset.shown ?? target.defaultValue;
});
main.addEventListener("submit", (event) => {
  event.preventDefault();
  apply(event.target);
});
main.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-swap]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  show(link.href);
});
addEventListener("popstate", () => show(location.href, { remember: false }));
drawAll();
