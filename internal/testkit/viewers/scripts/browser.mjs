// A loopback file server and a headless Chromium that may reach only that server.
import fs from 'node:fs';
import http from 'node:http';
import os from 'node:os';
import path from 'node:path';
import {chromium} from 'playwright-core';

export const TIMEOUT_MS = 120_000;

/** @type {Record<string, string>} */
const MIME = {'.html': 'text/html', '.js': 'text/javascript', '.css': 'text/css', '.wasm': 'application/wasm'};

/** @returns {string} */
function findChromium() {
  const dirs = (process.env.PATH ?? '').split(path.delimiter);
  const found = process.env.CHROMIUM ||
    ['chromium', 'chromium-browser', 'google-chrome'].flatMap(name => dirs.map(dir => path.join(dir, name))).find(fs.existsSync);
  if (!found) throw Error('no chromium on PATH: install it, or set CHROMIUM to the path of a browser');
  return found;
}

/** @param {string} root the directory to serve */
export async function start(root) {
  const executablePath = findChromium();
  /** @type {Map<string, string>} */
  const extra = new Map();
  const server = http.createServer((req, res) => {
    const p = path.posix.normalize(decodeURIComponent(new URL(req.url ?? '/', 'http://x').pathname));
    const f = extra.get(p) ?? path.join(root, p === '/' ? 'index.html' : p);
    if (!fs.existsSync(f) || !fs.statSync(f).isFile()) return res.writeHead(404).end();
    res.writeHead(200, {'content-type': MIME[path.extname(f)] ?? 'application/octet-stream', 'content-length': fs.statSync(f).size});
    fs.createReadStream(f).pipe(res);
  });
  await new Promise(done => server.listen(0, '127.0.0.1', () => done(null)));
  const origin = `http://127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (server.address()).port}`;
  const profile = fs.mkdtempSync(path.join(os.tmpdir(), 'chtrace-browser-'));
  const ctx = await chromium.launchPersistentContext(profile, {
    executablePath, viewport: {width: 1500, height: 950}, serviceWorkers: 'block',
    args: ['--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking',
      '--disable-component-update', '--disable-sync', '--enable-unsafe-swiftshader', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
  ctx.setDefaultTimeout(TIMEOUT_MS);
  await ctx.route(u => /^https?:$/.test(u.protocol) && u.origin !== origin, r => r.abort());
  await ctx.routeWebSocket(/.*/, ws => ws.close());
  return {
    ctx, origin,
    /** @param {string} file */
    publish(file) {
      const p = `/in/${extra.size}/${path.basename(file)}`;
      extra.set(p, path.resolve(file));
      return origin + p;
    },
    async stop() { await ctx.close(); server.close(); fs.rmSync(profile, {recursive: true, force: true}); },
  };
}
