import { basename } from 'node:path';
import type { DriverContext } from '../../../../core/driver.ts';
import { shellQuote } from '../../../../core/text.ts';
import { hiddenFromShell, writeForProgram } from '../../../shared/launch-settings.ts';

/** Hermes uses `SHELL` only if it has one of these names, and otherwise bash. */
const ACCEPTED_SHELLS = ['bash', 'zsh', 'sh', 'dash', 'ksh', 'mksh'];

/**
 * Hermes runs a background command in an interactive `SHELL`, which ignores `BASH_ENV`. So this names a script as the
 * shell, which unsets the secrets and then starts the real one.
 */
export async function hideSecretsFromBackground(context: DriverContext, secrets: string[]): Promise<object> {
  const hidden = hiddenFromShell(context, secrets);
  if (hidden.length === 0) return {};
  const { SHELL = '' } = context.env;
  const shell = ACCEPTED_SHELLS.includes(basename(SHELL)) ? SHELL : 'bash';
  const script = `#!/bin/sh\nunset ${hidden.join(' ')}\nexec ${shellQuote(shell)} "$@"\n`;
  return { SHELL: await writeForProgram(context, `shell/${basename(shell)}`, script, 0o755) };
}
