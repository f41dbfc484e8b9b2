"use strict";
// Users' text reaches the page only through textContent.

const byId = (id) => document.getElementById(id);

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function panAndZoom(viewport) {
  const svg = viewport.querySelector("svg");
  const { x, y, width, height } = svg.viewBox.baseVal;
  const whole = { x, y, width, height };
  let view = whole;
  svg.style.maxHeight = `${Math.min(1.4 * height, 1100)}px`; // A small tree is not blown up.

  function show(next) {
    view = next;
    svg.setAttribute("viewBox", `${view.x} ${view.y} ${view.width} ${view.height}`);
  }
  function zoom(factor, at = { x: view.x + view.width / 2, y: view.y + view.height / 2 }) {
    const scale = Math.min(Math.max(view.width / factor, 80), 2 * whole.width) / view.width;
    show({
      x: at.x - (at.x - view.x) * scale,
      y: at.y - (at.y - view.y) * scale,
      width: view.width * scale,
      height: view.height * scale,
    });
  }
  function pan(right, down) {
    const pixels = svg.getScreenCTM().a;
    show({ ...view, x: view.x - right / pixels, y: view.y - down / pixels });
  }

  const actions = { in: () => zoom(1.4), out: () => zoom(1 / 1.4), fit: () => show(whole) };
  for (const button of document.querySelectorAll("[data-zoom]")) button.onclick = actions[button.dataset.zoom];
  viewport.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // Leave plain scrolling to the page.
    event.preventDefault();
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    zoom(Math.exp(-Math.max(-60, Math.min(60, event.deltaY)) / 200), at);
  }, { passive: false });

  let last = null;
  viewport.onpointerdown = (event) => {
    last = event;
    viewport.setPointerCapture(event.pointerId);
  };
  viewport.onpointermove = (event) => {
    if (last?.pointerId !== event.pointerId) return;
    pan(event.clientX - last.clientX, event.clientY - last.clientY);
    last = event;
  };
  viewport.onpointerup = viewport.onpointercancel = () => { last = null; };
  const keys = {
    "+": actions.in, "=": actions.in, "-": actions.out, 0: actions.fit,
    ArrowLeft: () => pan(60, 0), ArrowRight: () => pan(-60, 0), ArrowUp: () => pan(0, 60), ArrowDown: () => pan(0, -60),
  };
  viewport.onkeydown = (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]();
  };
}

// Nodes are numbered in preorder, and end[n] is one past n's subtree. Only a window of lines is ever built.
function outline(container, { label, answer, end }) {
  const WINDOW = 1000, FIRST_LINES = 60, MAX_INDENT = 30;
  const count = end.length, open = new Uint8Array(count), depth = new Int32Array(count), parent = new Int32Array(count);
  const perDepth = [1];
  for (let node = 0; node < count; node++) {
    for (let child = node + 1; child < end[node]; child = end[child]) {
      parent[child] = node;
      depth[child] = depth[node] + 1;
      perDepth[depth[child]] = (perDepth[depth[child]] ?? 0) + 1;
    }
  }
  let first = 0, found = -1;

  function visible() {
    const nodes = [];
    for (let node = 0; node < count; node = open[node] ? node + 1 : end[node]) nodes.push(node);
    return nodes;
  }
  function line(node) {
    const isLeaf = end[node] === node + 1;
    const row = element("div", `line${isLeaf ? " leaf" : ""}${node === found ? " found" : ""}`);
    row.dataset.line = node;
    row.style.paddingLeft = `${20 * Math.min(depth[node], MAX_INDENT)}px`;
    const toggle = isLeaf ? element("span", "bullet", "•") : element("button", "", open[node] ? "▾" : "▸");
    if (!isLeaf) {
      toggle.setAttribute("aria-expanded", Boolean(open[node]));
      toggle.setAttribute("aria-label", `Node ${node}`);
      toggle.onclick = () => {
        open[node] ^= 1;
        render();
        container.querySelector(`[data-line="${node}"] button`)?.focus({ preventScroll: true });
      };
    }
    const number = depth[node] > MAX_INDENT ? `#${node}, depth ${depth[node]}` : `#${node}`;
    row.append(toggle, element("span", "note", number), element("span", "label", label[node]));
    row.append(element("span", "answer", (isLeaf ? "→ " : "") + answer[node]));
    return row;
  }
  function pager(text, to) {
    const button = element("button", "", text);
    button.onclick = () => {
      first = to;
      render();
      container.scrollTop = 0;
    };
    return button;
  }
  function render() {
    const nodes = visible();
    if (nodes.length <= WINDOW || first >= nodes.length) first = 0;
    const lines = nodes.slice(first, first + WINDOW).map(line), later = nodes.length - first - WINDOW;
    if (first) lines.unshift(pager(`${first.toLocaleString("en")} earlier lines`, Math.max(0, first - WINDOW)));
    if (later > 0) lines.push(pager(`${later.toLocaleString("en")} later lines`, first + WINDOW));
    container.replaceChildren(...lines);
  }
  function openAbove(limit) {
    for (let node = 0; node < count; node++) open[node] = depth[node] < limit;
    first = 0;
    render();
  }
  function reveal(node) {
    if (!Number.isInteger(node) || node < 0 || node >= count) return;
    for (let above = node; above > 0; ) open[(above = parent[above])] = 1;
    found = node;
    first = Math.max(0, visible().indexOf(node) - WINDOW / 2);
    render();
    container.scrollTop = container.querySelector(".found").offsetTop - container.clientHeight / 2;
  }

  byId("unfold").onclick = () => openAbove(Infinity);
  byId("fold").onclick = () => openAbove(0);
  byId("find-node").oninput = (event) => reveal(event.target.valueAsNumber);
  for (const link of document.querySelectorAll("[data-node]")) link.onclick = () => reveal(Number(link.dataset.node));
  let levels = 1;
  for (let lines = 1 + perDepth[1]; (lines += perDepth[levels + 1]) <= FIRST_LINES; ) levels++;
  openAbove(levels);
}

function sortAndFilter(table) {
  const rows = [...table.tBodies[0].rows], headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    const isNumber = "value" in rows[0].cells[column].dataset;
    const key = (row) => (isNumber ? Number(row.cells[column].dataset.value) : row.cells[column].textContent);
    if (isNumber) heading.style.textAlign = "right";
    heading.tabIndex = 0;
    heading.onkeydown = (event) => { if (event.key === "Enter") heading.click(); };
    heading.onclick = () => {
      const sign = heading.getAttribute("aria-sort") === "descending" ? 1 : -1;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      table.tBodies[0].append(...rows.sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b)))));
    };
  });
  byId("filter").oninput = (event) => {
    const wanted = event.target.value.toLowerCase();
    for (const row of rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
  };
}

panAndZoom(byId("viewport"));
outline(byId("lines"), JSON.parse(byId("nodes").textContent));
if (byId("filter")) sortAndFilter(document.querySelector("table.rules"));
