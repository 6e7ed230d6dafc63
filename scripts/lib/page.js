import { join } from 'node:path';
import { build } from 'vite';
import { ROOT } from './checkout.js';

/** Builds web/ into one flat folder. `plugins` see what goes in. */
export function buildPage(outDir, plugins) {
  // Vite would otherwise take the development build of React from a test runner's NODE_ENV.
  process.env.NODE_ENV = 'production';
  return build({
    configFile: false,
    root: join(ROOT, 'web'),
    logLevel: 'error',
    plugins,
    // For a worker, the Markdown parser decodes entities from a table instead of through innerHTML, which the
    // content security policy forbids. So does it forbid files that are inlined as data.
    resolve: { conditions: ['worker', 'module', 'browser', 'production'] },
    build: {
      outDir,
      assetsDir: '',
      assetsInlineLimit: 0,
      target: ['chrome123', 'firefox128', 'safari17.5'],
      modulePreload: false,
      reportCompressedSize: false,
    },
  });
}
