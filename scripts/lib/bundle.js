import { chmodSync, existsSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'tsdown';
import { DIST, hashFiles, hashSources, ROOT } from './checkout.js';
import { licenceNotices } from './notices.js';
import { buildPage } from './page.js';
import { singleFile } from './single-file.js';

const DEPS = { neverBundle: [/^@temporalio\//], onlyBundle: false };

/** Everything but `dependencies` and peers is bundled, and every file lies flat, so that code can find its siblings. */
const COMMON = {
  config: false,
  cwd: ROOT,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  fixedExtension: false,
  clean: false,
  dts: false,
  report: false,
  logLevel: 'error',
  // This one is a dependency only for its types.
  deps: { ...DEPS, alwaysBundle: ['@ai-sdk/provider'] },
  // The `main` of some packages is a UMD file whose `require` calls no bundler can follow.
  inputOptions: { resolve: { mainFields: ['module', 'main'] } },
};

/** CommonJS on the inside, so there can be no top-level await. Names are kept, for stack traces and profiles. */
const SINGLE_FILE = {
  format: 'cjs',
  outExtensions: () => ({ js: '.js' }),
  outputOptions: { strict: true },
  minify: { mangle: { keepNames: { function: true, class: true } } },
  plugins: [singleFile()],
};

/** Node takes about a millisecond to load a file, so what every command needs is kept in one. */
const SHARED = { name: 'shared', tags: ['$initial'], test: /\/src\/(?!cli\/|library\/|index\.ts)/ };

const BUNDLES = [
  // Split, so that a command loads only what it uses.
  {
    entry: { cli: 'src/cli/main.ts', index: 'src/index.ts' },
    outputOptions: { codeSplitting: { groups: [SHARED] } },
  },
  // One file each, so that an upgrade takes nothing from under a running runner or server.
  { entry: { 'mcp-server': 'src/mcp/stdio.ts' }, ...SINGLE_FILE },
  { entry: { 'http-server': 'src/http/server.ts' }, ...SINGLE_FILE },
  { entry: { runner: 'src/compose/runner-main.ts' }, ...SINGLE_FILE },
  { entry: { 'cluster-worker': 'src/cluster/worker.ts' }, ...SINGLE_FILE },
  // Temporal bundles this again, for its sandbox.
  { entry: { workflows: 'src/cluster/workflows.ts' } },
  // tsc would take ten times as long. In return, whatever the library's types reach must have its type written out.
  { entry: { index: 'src/index.ts' }, dts: { emitDtsOnly: true, oxc: true }, deps: DEPS },
];

/** Builds into a fresh folder and swaps it in, so that dist/ is never half made. The caller holds the lock. */
export async function bundle() {
  const sources = hashSources();
  const outDir = mkdtempSync(join(ROOT, '.dist-'));
  try {
    chmodSync(outDir, 0o755);
    const modules = [];
    const listModules = { name: 'list-modules', renderChunk: (_, { moduleIds }) => void modules.push(...moduleIds) };
    await Promise.all([
      ...BUNDLES.map((options) => build({ ...COMMON, ...options, outDir, plugins: [listModules, options.plugins] })),
      buildPage(join(outDir, 'page'), [listModules]),
    ]);
    writeFileSync(join(outDir, 'THIRD-PARTY-NOTICES.txt'), licenceNotices(modules));
    writeFileSync(join(outDir, 'build.json'), `${JSON.stringify({ id: hashFiles(outDir, ['.']), sources })}\n`);
    if (existsSync(DIST)) renameSync(DIST, `${outDir}-old`);
    renameSync(outDir, DIST);
  } finally {
    for (const name of readdirSync(ROOT).filter((name) => name.startsWith('.dist-'))) {
      rmSync(join(ROOT, name), { recursive: true, force: true });
    }
  }
}
