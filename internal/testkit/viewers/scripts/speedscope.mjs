// Imports a file into the released speedscope app and prints what it understood, read through its Export button.
//   node speedscope.mjs FILE
import fs from 'node:fs';
import {fileURLToPath} from 'node:url';
import {start, TIMEOUT_MS} from './browser.mjs';

/**
 * Export writes every profile as events, sampled ones too.
 * @typedef {{type: 'O' | 'C', frame: number, at: number}} FrameEvent
 * @typedef {{name: string, unit: string, startValue: number, endValue: number, events: FrameEvent[]}} Profile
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
  /** @type {string[]} */ const stack = [];
  /** @type {(sums: Record<string, number>, value: number) => void} */
  const add = (sums, value) => {
    const path = stack.join(';');
    if (stack.length && value) sums[path] = (sums[path] ?? 0) + value;
  };
  let at = 0;
  for (const event of profile.events) {
    add(stacks, event.at - at);
    at = event.at;
    if (event.type === 'O') {
      stack.push(frames[event.frame].name);
      add(calls, 1);
    } else {
      stack.pop();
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
