import { createRequire } from 'node:module';
import { join } from 'node:path';
import manifest from '../../../package.json' with { type: 'json' };
import { codeOf, ErrandError } from '../../core/errors.ts';
import { shellQuote } from '../../core/text.ts';

interface Packages {
  client: typeof import('@temporalio/client');
  worker: typeof import('@temporalio/worker');
}

/**
 * Loads one of Temporal's packages: from errand's home, or else from beside errand, as a peer. The home is the one
 * place that is the user's to write to however errand was installed, and that an upgrade leaves alone.
 */
export function loadTemporal<Name extends keyof Packages>(name: Name, home: string) {
  const folder = join(home, 'temporal');
  const specifier = `@temporalio/${name}` as const;
  for (const from of [join(folder, 'package.json'), import.meta.url]) {
    const path = resolveFrom(from, specifier);
    if (!path) continue;
    const require = createRequire(path);
    return { sdk: require(path) as Packages[Name], require };
  }
  const command = `npm install --prefix ${quoted(folder)} ${specifier}@${manifest.peerDependencies[specifier].slice(1)}`;
  throw new ErrandError(
    'agent_unavailable',
    `A cluster needs Temporal's ${name}, which is not installed. Run: ${command}`,
  );
}

function resolveFrom(from: string, specifier: string): string | undefined {
  try {
    return createRequire(from).resolve(specifier);
  } catch (error) {
    if (codeOf(error) === 'MODULE_NOT_FOUND') return undefined;
    throw error;
  }
}

function quoted(path: string): string {
  return /^[\w./-]+$/.test(path) ? path : shellQuote(path);
}
