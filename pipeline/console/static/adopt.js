"use strict";

// The edit on the page is for the earlier choices, so it cannot be applied meanwhile.
document.querySelector("#choices")?.addEventListener("change", (event) => {
  document.querySelector("#apply")?.classList.add("busy");
  event.currentTarget.submit();
});
