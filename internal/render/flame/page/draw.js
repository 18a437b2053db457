// Layout and painting. The canvas covers only the visible part of the graph.

/** @typedef {{frame: Frame, x: number, y: number, width: number, height: number}} Box */

const ROW = 19, SMALLEST_ROW = 14, STRIPE = 3, SHORTEST_LABEL = 5;
/** Narrower frames are left out until a zoom widens them. Their weight stays in their parents. */
const MIN_WIDTH = 0.5;
/** Frames with more than this share of the width should be on the first screen. */
const NOTABLE = 0.02;
const PLUMBING = /^(void |decltype\b.*?)?(std::|__|_start$|start_thread$|clone3?$|0x|\[unknown\]|Poco::(Pooled)?Thread|ThreadPoolImpl|ThreadFromGlobalPool|operator\(\)$)/;

/**
 * Places the zoomed frame across the width, under its ancestors. Rows shrink a little if the graph then fits the height.
 * @param {Tree} tree
 * @param {Frame} zoomed
 * @param {boolean} compact
 * @param {number} width
 * @param {number} height
 * @returns {Box[]} parents before their children
 */
function layOut(tree, zoomed, compact, width, height) {
  /** @type {{frame: Frame, x: number, width: number, thin: boolean, rows: number, stripes: number}[]} */
  const places = [];
  const path = new Set();
  for (let f = /** @type {Frame | null} */ (zoomed); f; f = f.parent) path.add(f);
  const scale = width / (zoomed.total || 1);
  let row = ROW;
  /** @type {(frame: Frame, x: number, rows: number, stripes: number) => void} */
  const place = (frame, x, rows, stripes) => {
    const children = tree.children(frame), above = frame.depth < zoomed.depth;
    const passesOn = above || children[0]?.total === frame.total && !(tree.inverted && frame.depth === 1);
    const distant = above && frame.depth > 0 && frame.depth < zoomed.depth - 3;
    const thin = compact && frame !== zoomed && !tree.found?.has(frame.name) && (distant || passesOn && PLUMBING.test(frame.name));
    const here = {frame, x, width: above ? width : frame.total * scale, thin, rows, stripes};
    places.push(here);
    if (thin) stripes++;
    else rows++;
    if (here.width > width * NOTABLE) row = Math.min(row, Math.floor((height - stripes * STRIPE) / rows));
    for (const child of children) {
      if (above ? path.has(child) : child.total * scale >= MIN_WIDTH) place(child, x, rows, stripes);
      if (!above) x += child.total * scale;
    }
  };
  place(tree.root, 0, 0, 0);
  row = Math.max(row, SMALLEST_ROW);
  return places.map(p => ({frame: p.frame, x: p.x, width: p.width, y: p.rows * row + p.stripes * STRIPE, height: p.thin ? STRIPE : row}));
}

/**
 * Warm for time, green for memory and grey for an unknown frame. A name always has the same colour.
 * @param {Tree} tree
 * @param {Frame} frame
 * @param {boolean} dark
 */
function colour(tree, frame, dark) {
  if (tree.found?.has(frame.name)) return dark ? '#c58bf2' : '#d9a0ff';
  const change = tree.change(frame);
  if (change) return change.Colour;
  let hash = 0;
  for (let i = 0; i < frame.name.length; i++) hash = Math.imul(hash ^ frame.name.charCodeAt(i), 16777619) >>> 0;
  const hue = (tree.unit === 'bytes' ? 115 : 14) + hash % 34, light = (dark ? 58 : 68) + (hash >>> 8) % 10;
  const saturation = !frame.named || !frame.parent ? 0 : tree.found ? 22 : tree.unit === 'bytes' ? 42 : dark ? 68 : 90;
  return `hsl(${hue} ${saturation}% ${light + (saturation ? 0 : dark ? -4 : 10)}%)`;
}

/**
 * Fits a name into some characters, as label in svg.go does.
 * @param {string} name
 * @param {number} room
 */
function label(name, room) {
  /** @type {(text: string, length: number) => string} */
  const clip = (text, length) => text.length > length ? text.slice(0, length - 1) + '…' : text;
  while (name.length > room) {
    const [, scope, rest] = name.match(/^(\(anonymous namespace\)|[^<(]*?)::(.*)/) ?? [];
    if (!rest) break;
    const left = room - rest.length - 2;
    if (!rest.includes('::') && left >= SHORTEST_LABEL) return `${clip(scope, left)}::${rest}`;
    name = rest;
  }
  return room < Math.min(SHORTEST_LABEL, name.length) ? '' : clip(name, room);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {HTMLElement} viewport
 * @param {Tree} tree
 * @param {Box[]} boxes
 * @param {{zoomed: Frame, focused: Frame | null, dark: boolean}} look
 */
function paint(canvas, viewport, tree, boxes, {zoomed, focused, dark}) {
  const {clientWidth, clientHeight, scrollTop} = viewport, ratio = devicePixelRatio;
  canvas.width = Math.round(clientWidth * ratio);
  canvas.height = Math.round(clientHeight * ratio);
  canvas.style.width = clientWidth + 'px';
  canvas.style.height = clientHeight + 'px';
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.scale(ratio, ratio);
  pen.translate(0, -scrollTop);
  pen.font = '11px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace';
  pen.textBaseline = 'middle';
  const charWidth = pen.measureText('m').width;
  for (const {frame, x, y, width, height} of boxes) {
    if (y + height < scrollTop || y > scrollTop + clientHeight) continue;
    pen.globalAlpha = frame.depth < zoomed.depth || height === STRIPE ? 0.65 : 1;
    pen.fillStyle = colour(tree, frame, dark);
    pen.fillRect(x, y, width - Math.min(width / 4, 1), height - 1);
    pen.globalAlpha = 1;
    const room = Math.floor((width - 7) / charWidth);
    if (room < 1 || height === STRIPE) continue;
    pen.fillStyle = '#17130f';
    pen.fillText(label(frame.name, room), x + 4, y + height / 2, width - 6);
  }
  const box = boxes.find(b => b.frame === focused);
  if (!box) return;
  // Two rings, so that one stands out on any colour.
  for (const [strokeStyle, lineWidth] of [['#fff', 5], ['#0b47b8', 3]]) {
    Object.assign(pen, {strokeStyle, lineWidth});
    pen.strokeRect(box.x + 1, box.y, Math.max(box.width - 2, 1), box.height - 1);
  }
}
