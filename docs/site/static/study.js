// Three things that the theme leaves undone.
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

function saveFile(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}
