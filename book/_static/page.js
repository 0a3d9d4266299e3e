// What every page needs beyond the theme.
(() => {
  const WORDY = 50;
  const HYPHENATED = /([\w./]+(?:-[\w./]+)+)/;

  // Paper is white.
  let theme;
  addEventListener("beforeprint", () => {
    theme ??= document.documentElement.dataset.theme;
    document.documentElement.dataset.theme = "light";
  });
  addEventListener("afterprint", () => {
    if (theme) document.documentElement.dataset.theme = theme;
    theme = undefined;
  });

  // On a phone the contents cover the page, and the theme leaves them open when a section is chosen.
  const contents = document.getElementById("pst-secondary-sidebar-modal");
  contents?.addEventListener("click", ({ target }) => target.closest("a") && contents.close());

  // A page opened from disk may not fetch others, as the summaries of search results do.
  if (location.protocol === "file:") DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = false;

  // No style stops a line from breaking at a hyphen, as in granite-4.0-350m, and lets it break at a space.
  function keepNamesWhole(node) {
    if (node.nodeType !== Node.TEXT_NODE) return [...node.childNodes].forEach(keepNamesWhole);
    const pieces = node.data.split(HYPHENATED);
    const name = (textContent) => Object.assign(document.createElement("span"), { className: "cx-name", textContent });
    if (pieces.length > 1) node.replaceWith(...pieces.map((piece, index) => (index % 2 ? name(piece) : piece)));
  }

  for (const cell of document.querySelectorAll(".bd-article :is(th, td)")) {
    keepNamesWhole(cell);
    cell.classList.toggle("cx-wordy", cell.textContent.length > WORDY);
  }
})();
