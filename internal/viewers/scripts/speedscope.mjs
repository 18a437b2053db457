// Imports a file into the released speedscope app and prints what it understood, read through its Export button.
//   node speedscope.mjs FILE
import fs from 'node:fs';
import {fileURLToPath} from 'node:url';
import {start, TIMEOUT_MS} from './browser.mjs';

/**
 * @typedef {{name: string, unit: string, startValue: number, endValue: number} & (
 *   {type: 'sampled', samples: number[][], weights: number[]} |
 *   {type: 'evented', events: {type: 'O' | 'C', frame: number, at: number}[]})} Profile
 * @typedef {{shared: {frames: {name: string}[]}, profiles: Profile[]}} Export
 */

/**
 * Sums self weights and counts slices by "root;leaf" path.
 * @param {Profile} profile
 * @param {{name: string}[]} frames
 */
function fold(profile, frames) {
  /** @type {Record<string, number>} */ const stacks = Object.create(null);
  /** @type {Record<string, number>} */ const calls = Object.create(null);
  /** @type {(sums: Record<string, number>, stack: number[], value: number) => void} */
  const add = (sums, stack, value) => {
    const path = stack.map(i => frames[i].name).join(';');
    if (stack.length) sums[path] = (sums[path] ?? 0) + value;
  };
  if (profile.type === 'sampled') {
    profile.samples.forEach((stack, i) => add(stacks, stack, profile.weights[i]));
  } else {
    /** @type {number[]} */ const stack = [];
    let at = 0;
    for (const event of profile.events) {
      add(stacks, stack, event.at - at);
      at = event.at;
      if (event.type === 'C') stack.pop();
      else add(calls, (stack.push(event.frame), stack), 1);
    }
  }
  return {name: profile.name, unit: profile.unit, total: profile.endValue - profile.startValue, stacks, calls};
}

/**
 * Opens url and waits for the import to end.
 * @param {import('playwright-core').Page} page
 * @param {string} url
 * @returns {Promise<string[]>} the importer's warnings
 */
function load(page, url) {
  /** @type {string[]} */ const warnings = [];
  return new Promise((done, fail) => {
    setTimeout(() => fail(Error('the import timed out')), TIMEOUT_MS).unref();
    page.on('crash', () => fail(Error('the tab crashed')));
    page.on('pageerror', fail);
    page.on('dialog', dialog => { fail(Error(dialog.message())); dialog.dismiss().catch(() => {}); });
    page.on('console', message => {
      const text = message.text();
      if (text.startsWith('Failed to load format')) fail(Error(text.split('\n')[0]));
      else if (text.startsWith('import:')) done(warnings);
      else if (message.type() === 'warning' && !/WebGL|GL Driver|GPU stall/.test(text)) warnings.push(text);
    });
    page.goto(url).catch(fail);
  });
}

const file = process.argv[2];
fs.accessSync(file);
const browser = await start(fileURLToPath(new URL('node_modules/speedscope/dist/release', import.meta.url)));
try {
  const page = await browser.ctx.newPage();
  const warnings = await load(page, `${browser.origin}/#profileURL=${encodeURIComponent(browser.publish(file))}`);
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Export').click()]);
  /** @type {Export} */ const doc = JSON.parse(fs.readFileSync(await download.path(), 'utf8'));
  // A foreign protobuf can "import" as an empty pprof profile.
  if (!doc.shared.frames.length) throw Error('speedscope found no frames');
  console.log(JSON.stringify({profiles: doc.profiles.map(p => fold(p, doc.shared.frames)), warnings}));
} finally {
  await browser.stop();
}
