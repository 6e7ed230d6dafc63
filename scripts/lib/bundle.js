import { chmodSync, existsSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'tsdown';
import { DIST, hashFiles, hashSources, ROOT } from './checkout.js';
import { licenceNotices } from './notices.js';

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
  deps: { neverBundle: [/^@temporalio\//], onlyBundle: false },
  // The `main` of some packages is a UMD file whose `require` calls no bundler can follow.
  inputOptions: { resolve: { mainFields: ['module', 'main'] } },
};

const BUNDLES = [
  // Split, so that a command loads only what it uses.
  { entry: { cli: 'src/cli/main.ts', index: 'src/index.ts' } },
  // One file each, so that an upgrade takes nothing from under a running runner or MCP server.
  { entry: { 'mcp-server': 'src/mcp/stdio.ts' }, minify: true, outputOptions: { codeSplitting: false } },
  { entry: { runner: 'src/compose/runner-main.ts' }, minify: true, outputOptions: { codeSplitting: false } },
  { entry: { index: 'src/index.ts' }, dts: { emitDtsOnly: true } },
];

/** Builds into a fresh folder and swaps it in, so that dist/ is never half made. The caller holds the lock. */
export async function bundle() {
  const sources = hashSources();
  const outDir = mkdtempSync(join(ROOT, '.dist-'));
  try {
    chmodSync(outDir, 0o755);
    const bundles = BUNDLES.map((options) => ({
      ...options,
      entry: Object.fromEntries(Object.entries(options.entry).filter(([, file]) => existsSync(join(ROOT, file)))),
    })).filter(({ entry }) => Object.keys(entry).length > 0);
    const built = await Promise.all(bundles.map((options) => build({ ...COMMON, ...options, outDir })));
    const modules = built.flat().flatMap(({ chunks }) => chunks.flatMap((chunk) => chunk.moduleIds ?? []));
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
