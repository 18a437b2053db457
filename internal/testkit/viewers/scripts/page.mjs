// Opens a file as a person would, acts on it, and prints what each step saw.
//   node page.mjs FILE STEPS_JSON
import {fileURLToPath, pathToFileURL} from 'node:url';
import {start} from './browser.mjs';

/**
 * The fields are described in page.go.
 * @typedef {{Wait?: string, Press?: string, Type?: string, Click?: string, ClickAt?: string, HoverAt?: string, Scheme?: 'light' | 'dark',
 *   Width?: number, Height?: number, Screenshot?: string, Text?: string, Eval?: string}} Step
 */

const [file, json] = process.argv.slice(2);
/** @type {Step[]} */ const steps = JSON.parse(json) ?? [];
const browser = await start(fileURLToPath(new URL('.', import.meta.url)));
try {
  const page = await browser.ctx.newPage(), url = pathToFileURL(file).href;
  /** @type {string[]} */ const problems = [];
  page.on('pageerror', error => problems.push(`error: ${error.message}`));
  page.on('console', message => message.type() === 'error' && problems.push(`console: ${message.text()}`));
  page.on('request', request => request.url() !== url && problems.push(`request: ${request.url()}`));
  page.on('dialog', dialog => { problems.push(`dialog: ${dialog.message()}`); dialog.dismiss().catch(() => {}); });
  const settle = () => page.evaluate('new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))');
  const results = [];
  let began = performance.now();
  await page.goto(url);
  for (const step of steps) {
    if (step.Wait) await page.waitForSelector(step.Wait);
    if (step.Scheme) await page.emulateMedia({colorScheme: step.Scheme});
    if (step.Width && step.Height) await page.setViewportSize({width: step.Width, height: step.Height});
    for (const key of step.Press?.split(' ') ?? []) await page.keyboard.press(key);
    if (step.Type) await page.keyboard.insertText(step.Type);
    if (step.Click) await page.click(step.Click);
    const at = step.ClickAt ?? step.HoverAt;
    if (at) {
      const [x, y] = /** @type {number[]} */ (await page.evaluate(at));
      await (step.ClickAt ? page.mouse.click(x, y) : page.mouse.move(x, y));
    }
    await settle();
    const milliseconds = performance.now() - began;
    if (step.Screenshot) await page.screenshot({path: step.Screenshot});
    const text = step.Text ? await page.innerText(step.Text) : step.Eval ? String(await page.evaluate(step.Eval)) : '';
    results.push({text, milliseconds});
    began = performance.now();
  }
  console.log(JSON.stringify({problems, results}));
} finally {
  await browser.stop();
}
