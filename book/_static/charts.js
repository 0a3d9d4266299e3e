// Draws each chart to fit its column, and works its controls. Until then, and without scripts, its picture stands in.
(() => {
  const PHONE = 560;
  const NARROWEST_PLOT = 130;
  const WIDEST_PLOT = 640;
  const SMALLEST_SCALE = 0.72;
  const CHARACTER = 6.3;
  const FINGER = 24;
  const [LEAST_ENLARGEMENT, MOST_ENLARGEMENT] = [1.5, 3];

  const create = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const specOf = (figure) => JSON.parse(figure.querySelector("script").textContent);

  function* views(spec) {
    yield spec;
    for (const key of ["layer", "concat", "hconcat", "vconcat", "spec"]) {
      for (const inner of [spec[key] ?? []].flat()) yield* views(inner);
    }
  }

  const channels = (spec, name) => [...views(spec)].map((view) => view.encoding?.[name]).filter(Boolean);

  function wrap(text, length) {
    const lines = [];
    for (const word of text.split(" ")) {
      if (lines.length && lines.at(-1).length + word.length < length) lines[lines.length - 1] += ` ${word}`;
      else lines.push(word);
    }
    return lines;
  }

  // The dark theme sets these variables, so a change of theme, as for printing, needs no redrawing.
  function applyTheme(spec) {
    spec.background = "transparent";
    const roles = {
      axis: { labelColor: "soft", titleColor: "ink", gridColor: "grid" },
      axisYDiscrete: { labelColor: "ink" },
      legend: { labelColor: "ink", titleColor: "soft" },
      header: { labelColor: "ink", titleColor: "ink" },
      title: { color: "ink", subtitleColor: "soft" },
      text: { color: "soft" },
      rule: { color: "soft" },
    };
    spec.config ??= {};
    for (const [part, properties] of Object.entries(roles)) {
      const style = (spec.config[part] ??= {});
      for (const [property, role] of Object.entries(properties)) {
        const own = style[property] ?? spec.config.mark?.[property] ?? "black";
        if (typeof own === "string") style[property] = `var(--cx-chart-${role}, ${own})`;
      }
    }
  }

  // Vega's legends cannot wrap, so a legend of listed colours becomes HTML.
  function liftLegend(spec) {
    const colours = channels(spec, "color").filter((colour) => colour.field && colour.legend !== null);
    const listed = ({ type, scale }) => type === "nominal" && Array.isArray(scale?.domain) && Array.isArray(scale.range);
    if (!colours.length || !colours.every((colour) => listed(colour) && colour.field === colours[0].field)) return null;
    const { domain, range } = colours[0].scale;
    const shapes = channels(spec, "shape").filter((shape) => shape.field === colours[0].field);
    const symbols = shapes[0]?.scale?.range ?? ["square"];
    if (shapes.length && !shapes[0].scale?.range) return null;
    for (const channel of [...colours, ...shapes]) channel.legend = null;

    const legend = create("div", { className: "cx-legend" });
    domain.forEach((name, index) => {
      const symbol = create("i", { className: symbols[index % symbols.length] });
      symbol.style.backgroundColor = range[index % range.length];
      legend.appendChild(document.createElement("span")).append(symbol, String(name));
    });
    return legend;
  }

  function stackPanels(spec) {
    for (const view of views(spec)) {
      if (view.concat || view.facet?.field) view.columns = 1;
      if (view.hconcat) {
        view.vconcat = view.hconcat;
        delete view.hconcat;
      }
      if (view.title?.frame) view.title.frame = "bounds";
    }
    for (const colour of channels(spec, "color")) {
      if (colour.type === "nominal" && colour.legend !== null) colour.legend = { ...colour.legend, columns: 1 };
    }
  }

  function resized(original, width, slanted) {
    const spec = structuredClone(original);
    for (const view of views(spec)) if (typeof view.width === "number") view.width = width;
    spec.config = { ...spec.config, view: { ...spec.config?.view, continuousWidth: width } };
    for (const x of channels(spec, "x")) {
      if (typeof x.title === "string") x.title = wrap(x.title, Math.max(22, width / CHARACTER));
      if (x.type === "quantitative" && x.axis?.tickCount) x.axis.labelOverlap = true;
      if (slanted && x.type === "nominal") {
        x.axis = { ...x.axis, labelAngle: -55, labelExpr: "join(split(datum.label, '\\n'), ' ')" };
      }
    }
    return spec;
  }

  function columnLabelsCollide(element) {
    return [...element.querySelectorAll(".role-axis-label")].some((axis) => {
      const labels = [...axis.querySelectorAll("text:not([opacity='0']):not([transform*='rotate'])")];
      const boxes = labels.map((label) => label.getBoundingClientRect());
      return boxes.some((box, i) => i && Math.abs(box.top - boxes[i - 1].top) < 2 && box.left < boxes[i - 1].right + 3);
    });
  }

  // Labels take an unknown share of the column, so draw, measure, and correct the plot's width.
  async function fit(element, spec, available) {
    const across = spec.hconcat?.length ?? spec.columns ?? 1;
    const narrowest = Math.max(NARROWEST_PLOT, spec.usermeta?.narrowest ?? 0);
    const clamp = (width) => Math.floor(Math.max(narrowest, Math.min(WIDEST_PLOT, width)));
    const options = { mode: "vega-lite", renderer: "svg", actions: false, tooltip: onHover };
    let [width, slanted] = [clamp(available / across - 70), false];
    for (let attempt = 1; ; attempt++) {
      const result = await window.vegaEmbed(element, resized(spec, width, slanted), options);
      const svg = element.querySelector("svg");
      const drawn = Number(svg.getAttribute("width"));
      const better = clamp(width + (available - drawn) / across);
      const collide = !slanted && columnLabelsCollide(element);
      const fits = better === width || (drawn <= available && available - drawn < 60);
      if ((fits && !collide) || attempt === 5) {
        svg.style.minWidth = `${SMALLEST_SCALE * drawn}px`;
        return result;
      }
      if (fits) slanted = true;
      else width = better;
      result.finalize();
    }
  }

  function onHover(handler, event, item, content) {
    if (event && event.pointerType !== "touch") cxTooltip.show(content, event.clientX, event.clientY);
  }

  // A finger covers more than a dot, and a keyboard has no pointer, so both choose among the marks.
  function answerTapsAndKeys(holder) {
    const marks = () => [...holder.querySelectorAll(".role-mark > *")].filter((mark) => mark.__data__?.tooltip);
    holder.addEventListener("click", ({ target, clientX: x, clientY: y }) => {
      const distance = (mark) => {
        const box = mark.getBoundingClientRect();
        return mark === target ? -1 : Math.hypot(Math.max(box.left - x, 0, x - box.right), Math.max(box.top - y, 0, y - box.bottom));
      };
      const near = marks().filter((mark) => distance(mark) < FINGER).sort((a, b) => distance(a) - distance(b));
      const top = near[0]?.getBoundingClientRect().top;  // so that the tooltip does not cover its own mark
      cxTooltip.show(near[0]?.__data__.tooltip, x, Math.min(y, Math.max(top, y - 2 * FINGER)));
    });
    let place = -1;
    holder.tabIndex = 0;
    holder.addEventListener("keydown", (event) => {
      const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
      if (!step || event.altKey || event.metaKey) return;
      const distinct = [...new Map(marks().map((mark) => [JSON.stringify(mark.__data__.tooltip), mark])).values()];
      if (!distinct.length) return;
      event.preventDefault();
      place = Math.max(0, Math.min(distinct.length - 1, place + step));
      distinct[place].scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
      requestAnimationFrame(() => {  // after the scroll, which hides a tooltip
        const box = distinct[place].getBoundingClientRect();
        cxTooltip.show(distinct[place].__data__.tooltip, box.left + box.width / 2, box.top + box.height / 2);
      });
    });
  }

  const drawings = new WeakMap();

  async function render(holder, spec, available) {
    applyTheme(spec);
    const legend = liftLegend(spec);
    if (available < PHONE) stackPanels(spec);

    const element = holder.appendChild(document.createElement("div"));
    try {
      const drawing = await fit(element, spec, available);
      drawings.get(holder)?.finalize();
      drawings.set(holder, drawing);
    } catch (error) {
      element.remove();
      throw error;
    }
    holder.replaceChildren(...(legend ? [legend] : []), element);
    return element.querySelector("svg");
  }

  let queue = Promise.resolve();
  const inTurn = (task) => (queue = queue.then(task).catch(reportError));

  async function draw(figure) {
    const holder = figure.querySelector(".cx-chart");
    const available = holder.clientWidth;
    if (!available || figure.dataset.drawn === String(available)) return;
    await render(holder, specOf(figure), available);
    figure.dataset.drawn = available;
  }

  // Drawn for a narrower window and then magnified, so that text grows too. A short chart is stretched, and a tall one scrolls.
  async function drawEnlarged(dialog, figure) {
    if (!dialog.open) return;
    const holder = dialog.querySelector(".cx-chart");
    const width = holder.clientWidth;
    const room = dialog.clientHeight - holder.offsetTop - (figure.querySelector(".cx-legend") ? 90 : 40);
    const size = (svg, side) => Number(svg.getAttribute(side));
    const most = Math.max(1.15, Math.min(MOST_ENLARGEMENT, width / PHONE));
    const least = Math.min(most, LEAST_ENLARGEMENT);
    const height = size(await render(holder, specOf(figure), width / least), "height");

    const magnified = Math.max(least, Math.min(most, room / height));
    const stretch = Math.max(1, Math.min(2, room / magnified / height));
    const spec = specOf(figure);
    for (const view of views(spec)) if (typeof view.height === "number") view.height *= stretch;
    const svg = await render(holder, spec, Math.ceil(width / magnified));
    const scale = Math.max(least, Math.min(width / size(svg, "width"), room / size(svg, "height")));
    svg.style.width = `${Math.floor(scale * size(svg, "width"))}px`;
    dialog.style.setProperty("--scale", scale);
    dialog.dataset.drawn = width;
  }

  function enlarge(figure) {
    const caption = figure.querySelector("figcaption");
    const dialog = create("dialog", { className: "cx-enlarged", ariaLabel: caption.firstChild.textContent });
    const [header, holder] = [create("header"), figure.querySelector(".cx-chart").cloneNode()];
    header.append(...caption.cloneNode(true).childNodes);
    dialog.append(create("button", { type: "button", textContent: "Close", onclick: () => dialog.close() }), header, holder);
    answerTapsAndKeys(holder);
    const sizes = new ResizeObserver(() => inTurn(() => drawEnlarged(dialog, figure)));
    // Sphinx takes Esc for itself, to clear the words that a search marked.
    dialog.onkeydown = (event) => event.stopPropagation();
    dialog.onclose = () => {
      sizes.disconnect();
      drawings.get(holder)?.finalize();
      dialog.remove();
    };
    document.body.appendChild(dialog).showModal();
    sizes.observe(dialog, { box: "border-box" });
  }

  // Sharper than the stored picture, and like it: on white, with its title, whatever the window and the theme.
  async function saveImage(figure, name) {
    const spec = specOf(figure);
    spec.title = spec.usermeta.heading;
    const { view, finalize } = await window.vegaEmbed(create("div"), spec, { mode: "vega-lite", renderer: "none", actions: false });
    const canvas = await view.toCanvas(3);
    finalize();
    const href = URL.createObjectURL(await new Promise((done) => canvas.toBlob(done)));
    create("a", { href, download: name }).click();
  }

  function addControls(figure) {
    const tools = figure.parentElement.querySelector(":scope > .cx-tools");
    const [image, link] = [tools.querySelector(".cx-image"), tools.querySelector(".cx-link")];
    link.addEventListener("click", () => {
      // Where the browser allows no copying, the address bar has the link.
      navigator.clipboard?.writeText(link.href).then(() => {
        link.textContent = "Link copied";
        setTimeout(() => (link.textContent = "Link"), 2000);
      }, () => {});
    });
    if (!image) return;
    image.addEventListener("click", (event) => {
      event.preventDefault();
      saveImage(figure, image.download).catch(reportError);
    });
    tools.append(create("button", { type: "button", textContent: "Enlarge", onclick: () => enlarge(figure) }));
    answerTapsAndKeys(figure.querySelector(".cx-chart"));
  }

  // Drawing changes the height of everything above a link's target, so go there again unless the reader has moved.
  function keepTargetInView() {
    let moved = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
    for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, () => (moved = true), { once: true, passive: true });
    inTurn(() => moved || document.querySelector(":target")?.scrollIntoView({ behavior: "instant" }));
  }

  function start() {
    const figures = [...document.querySelectorAll(".cx-figure")];
    let timer = 0;
    const drawAll = () => figures.forEach((figure) => inTurn(() => draw(figure)));
    const sizes = new ResizeObserver(() => {
      clearTimeout(timer);
      timer = setTimeout(drawAll, 120);
    });
    for (const figure of figures) {
      sizes.observe(figure);
      addControls(figure);
    }
    drawAll();
    keepTargetInView();
  }

  document.addEventListener("DOMContentLoaded", start);
})();
