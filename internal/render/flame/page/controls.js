// The page's state, and the mouse, keys and controls that change it.

/** @param {string} id */
const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));
const viewport = byId('graph'), tooltip = byId('tooltip');
const canvas = /** @type {HTMLCanvasElement} */ (byId('canvas'));
const searchBox = /** @type {HTMLInputElement} */ (byId('search'));
const columnMenu = /** @type {HTMLSelectElement} */ (byId('column'));
const replicaMenu = /** @type {HTMLSelectElement} */ (byId('replica'));
const prefersDark = matchMedia('(prefers-color-scheme: dark)');

/** @type {Pack} */ let pack;
/** @type {Stacks} */ let stacks;
/** @type {Tree} */ let tree;
/** @type {Frame} */ let zoomed;
/** @type {Frame | null} */ let focused = null;
/** @type {Box[]} */ let boxes = [];
let dark = prefersDark.matches;
/** Until the reader chooses, a graph is compact only if it would not fit. */
let compactChosen = false;

/** @param {string} id */
const pressed = id => byId(id).getAttribute('aria-pressed') === 'true';
/** @param {string} id */
const toggle = id => byId(id).setAttribute('aria-pressed', String(!pressed(id)));

/** @param {number} index */
function showGraph(index) {
  const graph = pack.graphs[index], replica = replicaMenu.selectedIndex > 0 ? replicaMenu.value : null;
  stacks = new Stacks(pack, graph);
  document.querySelectorAll('.heading').forEach((heading, i) => heading.toggleAttribute('hidden', i !== index));
  [...byId('types').children].forEach((button, i) => button.setAttribute('aria-pressed', String(i === index)));
  columnMenu.replaceChildren(...graph.columns.map(c => new Option(c.Name)));
  columnMenu.selectedIndex = graph.drawn;
  columnMenu.hidden = graph.columns.length < 2 || Boolean(pack.changes);
  replicaMenu.replaceChildren(new Option('All replicas'), ...graph.replicas.map(name => new Option(name, name, false, name === replica)));
  replicaMenu.hidden = graph.replicas.length < 2;
  rebuild();
}

function rebuild() {
  tree = new Tree(stacks, columnMenu.selectedIndex, replicaMenu.selectedIndex - 1, pressed('invert'));
  focused = null;
  search();
  if (!compactChosen) {
    const {clientWidth, clientHeight} = viewport, full = layOut(tree, tree.root, false, clientWidth, Infinity);
    byId('compact').setAttribute('aria-pressed', String(bottom(full.filter(b => b.width > clientWidth * NOTABLE)) > clientHeight));
  }
  zoom(tree.root);
}

function search() {
  let pattern = null, text = '';
  try {
    // As in many editors, a capital letter makes the search mind case.
    if (searchBox.value) pattern = new RegExp(searchBox.value, /[A-Z]/.test(searchBox.value) ? '' : 'i');
  } catch {
    text = 'Not a regular expression';
  }
  const weight = tree.search(pattern);
  if (pattern && pack.changes) {
    const hits = tree.root.stacks.filter(stack => tree.hits[stack]);
    text = 'Matched ' + stacks.values.map((v, i) => `${share(sum(v, hits), sum(v, tree.root.stacks))} of ${stacks.graph.columns[i].Name}`).join(', ');
  } else if (pattern) {
    text = `Matched ${share(weight, tree.root.total)} (${quantity(weight, tree.unit)} of ${quantity(tree.root.total, tree.unit)})`;
  }
  byId('matched').textContent = text;
}

/** @param {Frame} frame */
function zoom(frame) {
  zoomed = frame;
  focused &&= frame;
  tooltip.hidden = true;
  arrange();
  // Of a graph that is too tall, the trunk scrolls away first: it is the same for every sample.
  const trunk = boxes.filter(b => b.width >= 0.98 * viewport.clientWidth && b.frame.depth >= frame.depth).at(-1);
  const lowest = bottom(boxes.filter(b => b.width > viewport.clientWidth * NOTABLE));
  const keep = frame.parent || tree.inverted ? boxes.find(b => b.frame === frame) : trunk;
  viewport.scrollTop = Math.min(lowest - viewport.clientHeight, (keep?.y ?? 0) - 2 * ROW);
  repaint();
  report(frame);
}

/** @param {Box[]} some */
const bottom = some => some.reduce((y, b) => Math.max(y, b.y + b.height), 0);

function arrange() {
  boxes = layOut(tree, zoomed, pressed('compact'), viewport.clientWidth, viewport.clientHeight);
  byId('extent').style.height = Math.max(bottom(boxes), viewport.clientHeight) + 'px';
  byId('reset').toggleAttribute('disabled', !zoomed.parent);
}

function repaint() {
  paint(canvas, viewport, tree, boxes, {zoomed, focused, dark});
}

function redraw() {
  arrange();
  repaint();
}

/** @param {boolean} wanted */
function setDark(wanted) {
  dark = wanted;
  document.documentElement.dataset.theme = dark ? 'dark' : 'light';
  repaint();
}

/** @param {Frame} frame */
function report(frame) {
  byId('status').replaceChildren(element('b', 'name', frame.name), ' ', element('span', '', weighed(tree, frame)));
}

/**
 * Shows the tooltip beside a point of the window.
 * @param {Frame} frame
 * @param {number} x
 * @param {number} y
 */
function point(frame, x, y) {
  tooltip.replaceChildren(...explain(tree, frame));
  tooltip.hidden = false;
  tooltip.style.left = '0';
  const {offsetWidth, offsetHeight} = tooltip;
  tooltip.style.left = Math.max(0, Math.min(x + 12, innerWidth - offsetWidth - 8)) + 'px';
  tooltip.style.top = Math.max(0, y + 18 + offsetHeight < innerHeight ? y + 18 : y - 18 - offsetHeight) + 'px';
}

/** @param {MouseEvent} event */
function frameAt({offsetX: x, offsetY}) {
  const y = offsetY + viewport.scrollTop;
  return boxes.find(b => x >= b.x && x < b.x + b.width && y >= b.y && y < b.y + b.height)?.frame;
}

/**
 * Moves the focus to the parent, the widest child, or a neighbour at the same depth. The first key only shows the focus.
 * @param {string} key
 */
function move(key) {
  const from = boxes.find(b => b.frame === focused), row = boxes.filter(b => b.frame.depth === focused?.depth);
  let to = from ?? boxes.find(b => b.frame.depth >= zoomed.depth && b.y >= viewport.scrollTop);
  if (from && key === 'ArrowUp') to = boxes.find(b => b.frame === from.frame.parent);
  if (from && key === 'ArrowDown') to = boxes.filter(b => b.frame.parent === from.frame).sort((a, b) => b.width - a.width)[0];
  if (from && key === 'ArrowLeft') to = row[row.indexOf(from) - 1];
  if (from && key === 'ArrowRight') to = row[row.indexOf(from) + 1];
  if (!to) return;
  focused = to.frame;
  viewport.scrollTop = Math.min(to.y, Math.max(viewport.scrollTop, to.y + to.height - viewport.clientHeight));
  repaint();
  report(focused);
  const {left, top} = viewport.getBoundingClientRect();
  point(focused, left + to.x + Math.min(to.width / 2, 300), top + to.y + to.height / 2 - viewport.scrollTop);
}

/** @type {Record<string, (key: string) => void>} */
const KEYS = {
  ArrowUp: move, ArrowDown: move, ArrowLeft: move, ArrowRight: move,
  Enter: () => zoom(focused ?? zoomed),
  Backspace() {
    let wider = zoomed;
    while (wider.parent && wider.total === zoomed.total) wider = wider.parent;
    zoom(wider);
  },
  Escape() {
    searchBox.value = '';
    viewport.focus();
    search();
    zoom(tree.root);
  },
  '/': () => { searchBox.focus(); searchBox.select(); },
  i: () => { toggle('invert'); rebuild(); },
  c: () => { compactChosen = true; toggle('compact'); zoom(zoomed); },
  t: () => showGraph((pack.graphs.indexOf(stacks.graph) + 1) % pack.graphs.length),
  r: () => { replicaMenu.selectedIndex = (replicaMenu.selectedIndex + 1) % replicaMenu.length; rebuild(); },
  d: () => setDark(!dark),
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  const {key, target} = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target === searchBox && key === 'Enter') return viewport.focus();
  // A control keeps the keys that it has a use for.
  const taken = target === searchBox || target instanceof HTMLSelectElement || key === 'Enter' && target !== viewport && target !== document.body;
  if (!Object.hasOwn(KEYS, key) || taken && key !== 'Escape') return;
  event.preventDefault();
  if (key.startsWith('Arrow')) viewport.focus();
  KEYS[key](key);
}

unpack(byId('data').textContent ?? '').then(unpacked => {
  pack = unpacked;
  if (pack.graphs.length > 1) {
    byId('types').append(...pack.graphs.map((graph, i) => Object.assign(element('button', '', graph.name), {onclick: () => showGraph(i)})));
  }
  showGraph(0);
  for (const [id, key] of [['invert', 'i'], ['compact', 'c'], ['theme', 'd']]) byId(id).onclick = () => KEYS[key](key);
  byId('reset').onclick = () => zoom(tree.root);
  columnMenu.onchange = replicaMenu.onchange = rebuild;
  searchBox.oninput = () => { search(); redraw(); };
  canvas.onclick = event => {
    const frame = frameAt(event);
    if (frame) zoom(frame);
  };
  canvas.onmousemove = event => {
    const frame = frameAt(event);
    canvas.style.cursor = frame ? 'pointer' : '';
    if (frame) point(frame, event.clientX, event.clientY);
    else tooltip.hidden = true;
  };
  canvas.onmouseleave = () => { tooltip.hidden = true; };
  viewport.onscroll = repaint;
  document.onkeydown = onKey;
  prefersDark.onchange = () => setDark(prefersDark.matches);
  new ResizeObserver(redraw).observe(viewport);
  window.onresize = repaint; // the pixel ratio can change while the size stays
  document.body.dataset.state = 'ready';
}).catch(error => {
  byId('status').textContent = `Cannot draw the graph (${error}). The file may be cut short, or the browser older than 2023.`;
  document.body.dataset.state = 'failed';
});
