// What the page says of one frame. Names enter the document only as text nodes.

/** @type {Record<string, [number, string][]>} the steps of package units, largest first */
const STEPS = {
  nanoseconds: [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs'], [1, 'ns']],
  bytes: [[2 ** 40, 'TiB'], [2 ** 30, 'GiB'], [2 ** 20, 'MiB'], [2 ** 10, 'KiB'], [1, 'B']],
};

/**
 * @param {number} value
 * @param {string} unit
 */
function quantity(value, unit) {
  const [size, suffix] = STEPS[unit]?.find(([size]) => value >= size || size === 1) ?? [1, ''];
  const scaled = value / size, digits = size === 1 || scaled >= 100 ? 0 : scaled >= 10 ? 1 : 2;
  return `${scaled.toLocaleString('en-US', {minimumFractionDigits: digits, maximumFractionDigits: digits})} ${suffix}`.trim();
}

/**
 * @param {number} part
 * @param {number} whole
 */
function share(part, whole) {
  return (whole ? Math.min(100 * part / whole, part < whole ? 99.9 : 100) : 0).toFixed(1) + '%';
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(string | Node)} content
 */
function element(tag, className, ...content) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...content);
  return made;
}

/**
 * Returns a frame's weights in one line.
 * @param {Tree} tree
 * @param {Frame} frame
 */
function weighed(tree, frame) {
  const {graph, values} = tree.all, change = tree.change(frame);
  const weights = graph.columns.map((c, i) => `${c.Name} ${quantity(sum(values[i], frame.stacks), c.Unit)}`).join(', ');
  return `${weights} (${change ? change.Label : share(frame.total, tree.root.total)})`;
}

/**
 * Returns the tooltip's content. A frame may merge several overloads and lines, of which the heaviest are named.
 * @param {Tree} tree
 * @param {Frame} frame
 */
function explain(tree, frame) {
  const {graph, values} = tree.all;
  /** @type {Map<number, number>} */
  const weights = new Map();
  for (const stack of frame.parent ? frame.stacks : []) {
    const site = tree.site(stack, frame.depth);
    weights.set(site, (weights.get(site) ?? 0) + tree.weights[stack]);
  }
  const sites = [...weights].sort((a, b) => b[1] - a[1]).map(([site, weight]) => ({...tree.all.describe(site), weight}));
  const content = [element('b', 'name', frame.name)];
  const fullNames = [...new Set(sites.map(s => s.full))], lines = sites.filter(s => s.file && s.weight);
  if (fullNames[0] && fullNames[0] !== frame.name) content.push(element('div', 'name full', fullNames[0]));
  if (fullNames.length > 1) content.push(element('div', 'muted', `and ${fullNames.length - 1} more of this name`));
  for (const s of lines.slice(0, 3)) {
    content.push(element('div', 'name muted', s.file + (s.line ? ':' + s.line : '') + (lines.length > 1 ? ` (${share(s.weight, frame.total)})` : '')));
  }
  if (lines.length > 3) content.push(element('div', 'muted', `and ${lines.length - 3} more`));

  const own = tree.own(frame);
  const rows = graph.columns.map((column, i) => {
    const whole = sum(values[i], tree.root.stacks);
    const cells = [frame.stacks, own].map(stacks => sum(values[i], stacks))
      .map(value => element('td', '', quantity(value, column.Unit), ' ', element('span', 'muted', share(value, whole))));
    return element('tr', '', element('th', '', column.Name), ...cells);
  });
  content.push(element('table', '', element('tr', '', ...['', 'total', 'self'].map(text => element('th', '', text))), ...rows));
  const change = tree.change(frame);
  if (change) {
    const delta = sum(values[1], frame.stacks) - sum(values[0], frame.stacks);
    content.push(element('b', '', delta ? `${delta > 0 ? '+' : '−'}${quantity(Math.abs(delta), tree.unit)}: ${change.Label}` : change.Label));
  }
  return content;
}
