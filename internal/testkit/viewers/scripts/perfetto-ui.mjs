// Opens a trace in the Perfetto UI and takes a screenshot.
//   node perfetto-ui.mjs UI_DIR TRACE OUT.png [x1,y1,x2,y2 ...]    each box is dragged, or clicked if it is just x,y
import {start} from './browser.mjs';

const [ui, file, out, ...gestures] = process.argv.slice(2);
const browser = await start(ui);
try {
  const page = await browser.ctx.newPage();
  page.on('pageerror', e => console.error('page error:', e.message.slice(0, 300)));
  await page.goto(browser.origin + '/?testing=1');
  await page.locator('input.trace_file').setInputFiles(file);
  await page.waitForSelector('.track, .track-group-panel');
  await page.waitForTimeout(3000);
  for (const gesture of gestures) {
    const [x, y, x2, y2] = gesture.split(',').map(Number);
    await page.mouse.move(x, y);
    await page.mouse.down();
    if (x2) await page.mouse.move(x2, y2, {steps: 8});
    await page.mouse.up();
    await page.waitForTimeout(2000);
  }
  await page.screenshot({path: out});
} finally {
  await browser.stop();
}
