// What the theme leaves undone.
addEventListener("DOMContentLoaded", () => {
  // Sphinx marks a search's words only on pages without its search tools, and the theme loads those everywhere.
  if (!document.getElementById("search-results")) SphinxHighlight.highlightSearchWords();

  for (const drawer of document.querySelectorAll("dialog[id$=sidebar-modal]")) {
    drawer.addEventListener("click", (event) => event.target.closest("a") && drawer.close());
  }

  // A link would only show the source, if the site is opened as a file. Beside each is a script that calls saveFile.
  for (const link of document.querySelectorAll(".btn-download-source-button")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      document.head.append(Object.assign(document.createElement("script"), { src: `${link.href}.js` }));
    });
  }
});

// The theme leaves the sidebar where it was on the last page. On a phone, its links move to a drawer when that opens.
function showPresentPage() {
  const link = document.querySelector(".bd-docs-nav li.current > a");
  const list = link?.closest(".bd-sidebar-primary");
  if (!list) return;
  const [entry, frame] = [link, list].map((each) => each.getBoundingClientRect());
  if (entry.top < Math.max(frame.top, 0) || entry.bottom > Math.min(frame.bottom, innerHeight)) {
    list.scrollBy({ top: entry.top - innerHeight / 2, behavior: "instant" });
  }
}
addEventListener("load", () => {
  showPresentPage();
  for (const button of document.querySelectorAll(".primary-toggle")) button.addEventListener("click", showPresentPage);
});

function saveFile(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}
