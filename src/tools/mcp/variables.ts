import type { Environment } from '../../core/settings.ts';

const REFERENCE = /\$\{(\w+)\}/g;

/** The values with each `${NAME}` replaced from the environment. */
export function expandVariables(values: Record<string, string> | undefined, env: Environment): Record<string, string> {
  const lookUp = (_: string, name: string) => {
    const value = env[name];
    if (value === undefined) throw new Error(`its settings need the variable ${name}, which is not set`);
    return value;
  };
  return Object.fromEntries(Object.entries(values ?? {}).map(([key, text]) => [key, text.replace(REFERENCE, lookUp)]));
}

export function variablesIn(values: Record<string, string> | undefined): string[] {
  return Object.values(values ?? {}).flatMap((text) => [...text.matchAll(REFERENCE)].flatMap(([, name]) => name ?? []));
}
