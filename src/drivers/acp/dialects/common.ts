import { existsSync } from 'node:fs';
import type { DriverContext } from '../../../core/driver.ts';
import { type Connection, connect } from '../../../store/sqlite.ts';
import { hiddenFromShell, writeForProgram } from '../../shared/keys.ts';

const PROVIDER_KEYS: Record<string, string[]> = {
  anthropic: ['ANTHROPIC_API_KEY'],
  openai: ['OPENAI_API_KEY'],
  google: ['GEMINI_API_KEY', 'GOOGLE_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY'],
  openrouter: ['OPENROUTER_API_KEY'],
  deepseek: ['DEEPSEEK_API_KEY'],
  groq: ['GROQ_API_KEY'],
  mistral: ['MISTRAL_API_KEY'],
  xai: ['XAI_API_KEY'],
};

/** For a program that works with any provider: the keys of the one that its model names, or else of them all. */
export function providerKeys({ agent }: DriverContext): string[] {
  if (agent.base_url || agent.api_key_env) return [];
  const [provider = '', model] = agent.model?.split('/') ?? [];
  return model ? (PROVIDER_KEYS[provider] ?? []) : Object.values(PROVIDER_KEYS).flat();
}

/**
 * Variables that make `bash -c` drop the secrets. `marker` is what the program sets for its own children: without that
 * test, a shell script that starts the program would drop them too.
 */
export async function shellWithout(context: DriverContext, secrets: string[], marker: string): Promise<object> {
  const hidden = hiddenFromShell(context, secrets);
  if (hidden.length === 0) return {};
  const script = [
    `if [ -n "\${${marker}-}" ] && [ -n "\${BASH_EXECUTION_STRING-}" ]; then unset ${hidden.join(' ')}; fi`,
    ...(context.env.BASH_ENV ? ['. "$ERRAND_BASH_ENV"'] : []),
  ];
  const file = await writeForProgram(context, 'bash-env.sh', `${script.join('\n')}\n`);
  return { BASH_ENV: file, ERRAND_BASH_ENV: context.env.BASH_ENV };
}

/** Looks into a program's own database. Its layout is no promise, so any failure gives `undefined`. */
export function peek<T>(file: string, read: (database: Connection) => T): T | undefined {
  if (!existsSync(file)) return undefined;
  let database: Connection | undefined;
  try {
    database = connect(file, { readOnly: true });
    return read(database);
  } catch {
    return undefined;
  } finally {
    database?.close();
  }
}
