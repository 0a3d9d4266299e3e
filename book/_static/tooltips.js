// The one tooltip of a page: for a chart's marks, and for a tap on anything whose `title` only a mouse would show.
const cxTooltip = (() => {
  const [GAP, EDGE] = [14, 8];
  const box = Object.assign(document.createElement("div"), { className: "cx-tooltip", role: "status" });
  const hide = () => box.remove();

  function line(text, name = "") {
    const made = document.createElement("div");
    if (name) made.append(Object.assign(document.createElement("span"), { textContent: `${name.trim()}: ` }));
    made.append(typeof text === "object" ? JSON.stringify(text) : String(text));
    return made;
  }

  // `content` is a text, or an object of names and values. It goes above the point, clear of a finger.
  function show(content, x, y) {
    if (content == null || content === "") return hide();
    const lines = typeof content === "object" ? Object.entries(content).map(([name, text]) => line(text, name)) : [line(content)];
    box.replaceChildren(...lines);
    (document.querySelector("dialog[open]") ?? document.body).append(box);
    const { width, height } = box.getBoundingClientRect();
    box.style.left = `${Math.max(EDGE, Math.min(x - width / 2, document.documentElement.clientWidth - width - EDGE))}px`;
    box.style.top = `${y - GAP - height > EDGE ? y - GAP - height : y + GAP}px`;
  }

  for (const type of ["scroll", "pointerdown", "keydown"]) addEventListener(type, hide, { capture: true, passive: true });
  document.querySelector(".bd-article")?.addEventListener("click", ({ target, clientX, clientY }) => {
    if (!target.closest("a, button")) {
      const titled = target.closest("[title]");
      if (titled) show(titled.title, clientX, clientY);
    }
  });
  return { show };
})();
