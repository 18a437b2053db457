// Runs Perfetto's trace processor (wasm) on one trace, and prints its import problems and the rows of each statement.
//   node tp.mjs TRACE [SQL ...]
import fs from 'node:fs';
import path from 'node:path';
import vm from 'node:vm';
import {fileURLToPath, pathToFileURL} from 'node:url';

const dir = path.join(path.dirname(fileURLToPath(import.meta.url)), 'tp');
// The second clause catches a loss that the trace processor files under 'info'.
const PROBLEMS = "select name, value from stats where value > 0 and (severity != 'info' or name glob 'packet_skipped*') " +
  "union all select 'unclosed_slices', count(*) from slice where dur < 0 having count(*) > 0";

/** @param {string} line */
const noise = line => /__syscall_mprotect|Loading trace/.test(line) || console.error(line);

/**
 * @param {string} file
 * @returns {Promise<(sql: string) => Promise<Record<string, unknown>[]>>}
 */
async function open(file) {
  // The bundle expects a web worker: give it a scope that looks like one, whose request returns the local wasm file.
  const wasm = fs.readFileSync(path.join(dir, 'trace_processor.wasm'));
  /** @type {Record<string, any>} */
  const scope = {
    console: {log: noise, warn: noise, error: noise}, performance, crypto, TextDecoder, TextEncoder, URL, Uint8Array,
    setTimeout, clearTimeout, WorkerGlobalScope: class {}, location: {href: 'file:///'},
    XMLHttpRequest: class { response = wasm; open() {} send() {} },
  };
  scope.self = scope;
  vm.createContext(scope);
  // Only the 32-bit module is shipped, so hide memory64 from the feature probe (a 23-byte module) on newer Node.
  vm.runInContext(`{ const M = WebAssembly.Module;
    WebAssembly.Module = new Proxy(M, {construct(t, [b]) { if (b.length === 23 && b[8] === 5) throw Error('no memory64'); return new t(b); }}); }`, scope);
  vm.runInContext(fs.readFileSync(path.join(dir, 'engine_bundle.node.js'), 'utf8'), scope);
  await new Promise(r => setImmediate(r));

  const {EngineBase} = await import(pathToFileURL(path.join(dir, 'engine.mjs')).href);
  /** @type {{postMessage: (bytes: Uint8Array) => void, onmessage?: (event: {data: Uint8Array}) => void}} */
  const port = {postMessage: bytes => engine.onRpcResponseBytes(bytes)};
  const engine = new (class extends EngineBase {
    mode = 'WASM'; id = 'test';
    /** @param {Uint8Array} data */
    rpcSendRequestBytes(data) { queueMicrotask(() => port.onmessage?.({data})); }
  })();
  scope.onmessage({data: port});

  for await (const chunk of fs.createReadStream(file, {highWaterMark: 16 << 20})) await engine.parse(new Uint8Array(chunk));
  await engine.notifyEof();
  return async sql => {
    const res = await engine.query(sql), cols = res.columns(), rows = [];
    for (const it = res.iter({}); it.valid(); it.next())
      rows.push(Object.fromEntries(cols.map((/** @type {string} */ c) => {
        const v = it.get(c);
        return [c, typeof v !== 'bigint' ? v : Number.isSafeInteger(Number(v)) ? Number(v) : String(v)];
      })));
    return rows;
  };
}

const warn = console.warn;
console.warn = (...a) => /Unexpected QueryResult field/.test(String(a[0])) || warn(...a);

// The default report would quote a line of the minified bundle.
process.on('uncaughtException', e => { console.error(String(e?.message ?? e).slice(0, 2000)); process.exit(1); });

const [file, ...statements] = process.argv.slice(2);
const query = await open(file);
const problems = await query(PROBLEMS);
const results = [];
for (const sql of statements) results.push(await query(sql));
console.log(JSON.stringify({problems, results}));
