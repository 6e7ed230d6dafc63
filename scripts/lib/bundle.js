import { chmodSync, existsSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'tsdown';
import { build as buildWithVite } from 'vite';
import { DIST, hashFiles, hashSources, ROOT } from './checkout.js';
import { writeNotices } from './notices.js';
import { singleFile } from './single-file.js';

const DEPS = { neverBundle: [/^@temporalio\//], onlyBundle: false };

/**
 * Every package but `dependencies` and peers is bundled. All files go in one folder, so each can find the others
 * by name.
 */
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
  // @ai-sdk/provider is a dependency only for the sake of its types, so its code is bundled.
  deps: { ...DEPS, alwaysBundle: ['@ai-sdk/provider'] },
  // The `main` of some packages is a UMD file whose `require` calls no bundler can follow.
  inputOptions: { resolve: { mainFields: ['module', 'main'] } },
};

/**
 * The chunks in such a file are CommonJS, so they cannot use top-level await. Names are kept for stack traces
 * and profiles.
 */
const SINGLE_FILE = {
  format: 'cjs',
  outExtensions: () => ({ js: '.js' }),
  outputOptions: { strict: true },
  minify: { mangle: { keepNames: { function: true, class: true } } },
  plugins: [singleFile()],
};

/** Node takes about a millisecond to load a file, so the code that every command needs is kept in one file. */
const SHARED = { name: 'shared', tags: ['$initial'], test: /\/src\/(?!cli\/|library\/|index\.ts)/ };

const BUNDLES = [
  // The command line and the library are split into chunks, so that a command loads only the code that it uses.
  {
    entry: { cli: 'src/cli/main.ts', index: 'src/index.ts' },
    outputOptions: { codeSplitting: { groups: [SHARED] } },
  },
  // Each long-lived process is a single file, so that an upgrade cannot delete a chunk that the process loads later.
  { entry: { 'mcp-server': 'src/mcp/stdio.ts' }, ...SINGLE_FILE },
  { entry: { 'http-server': 'src/http/server.ts' }, ...SINGLE_FILE },
  { entry: { runner: 'src/compose/runner-main.ts' }, ...SINGLE_FILE },
  { entry: { notifier: 'src/compose/notify/main.ts' }, ...SINGLE_FILE },
  { entry: { 'cluster-worker': 'src/cluster/worker.ts' }, ...SINGLE_FILE },
  // A host loads these two from its settings, so that errand can wake it. Each stands alone, and so loads quickly.
  { entry: { 'errand-claude-hook': 'src/mcp/wake/claude/hook.ts' } },
  { entry: { 'errand-opencode-plugin': 'src/mcp/wake/opencode/plugin.ts' } },
  // Temporal bundles the workflows again, for its sandbox.
  { entry: { workflows: 'src/cluster/workflows.ts' } },
  // oxc writes the declarations ten times as fast as tsc, but it infers no types. So every declaration that the
  // library's types reach must have its type written out.
  { entry: { index: 'src/index.ts' }, dts: { emitDtsOnly: true, oxc: true }, deps: DEPS },
];

/**
 * Builds into a new folder and swaps that in, so that dist/ is never half made. The caller must hold the build
 * lock.
 */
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
    writeNotices(outDir, modules);
    writeFileSync(join(outDir, 'build.json'), `${JSON.stringify({ id: hashFiles(outDir, ['.']), sources })}\n`);
    if (existsSync(DIST)) renameSync(DIST, `${outDir}-old`);
    renameSync(outDir, DIST);
  } finally {
    for (const name of readdirSync(ROOT).filter((name) => name.startsWith('.dist-'))) {
      rmSync(join(ROOT, name), { recursive: true, force: true });
    }
  }
}

/** Builds web/ into one flat folder. */
function buildPage(outDir, plugins) {
  // Vite would otherwise take the development build of React from a test runner's NODE_ENV.
  process.env.NODE_ENV = 'production';
  return buildWithVite({
    configFile: false,
    root: join(ROOT, 'web'),
    logLevel: 'error',
    plugins,
    // The page's content security policy forbids innerHTML. Under the `worker` condition, the Markdown parser decodes
    // entities from a table instead.
    resolve: { conditions: ['worker', 'module', 'browser', 'production'] },
    build: {
      outDir,
      assetsDir: '',
      // The content security policy also forbids files that are inlined as data URLs.
      assetsInlineLimit: 0,
      target: ['chrome123', 'firefox128', 'safari17.5'],
      modulePreload: false,
      reportCompressedSize: false,
    },
  });
}
