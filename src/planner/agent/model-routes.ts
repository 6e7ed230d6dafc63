import type { Program } from '../../config/subagents/file.ts';
import { BUILTIN, isHosted } from './model.ts';

/** A kind of agent that can run a model, and the name that the model has there. */
export interface ModelRoute {
  kind: string;
  model: string;
}

/** `ids` are the vendor's API names. `aliases` mean something only to its program. */
const VENDORS = [
  { provider: 'anthropic', program: 'claude', ids: /^claude-/i, aliases: /^(sonnet|opus|opusplan|haiku|fable)(\[|$)/i },
  { provider: 'openai', program: 'codex', ids: /^(gpt-|codex-|o\d)/i },
  { provider: 'google', program: 'gemini', ids: /^gemini-/i, aliases: /^(pro|flash|flash-lite)$/i },
];

/** The ways to run the model of a subagent file that was written for `program`, with the surest first. */
export function routesOf(model: string, program: Program): ModelRoute[] {
  for (const { provider, program: kind, ids, aliases } of VENDORS) {
    if (aliases?.test(model)) return [{ kind, model: model.toLowerCase() }];
    const isPrefixed = model.startsWith(`${provider}/`);
    if (!isPrefixed && !ids.test(model)) continue;
    const id = isPrefixed ? model.slice(provider.length + 1) : model;
    const full = `${provider}/${id}`;
    // OpenCode may have no login for the vendor, unless the file was written for it.
    const viaOpenCode = program === 'opencode' ? [{ kind: program, model: full }] : [];
    return [...viaOpenCode, { kind, model: id }, { kind: BUILTIN, model: full }];
  }
  if (isHosted({ model }) && program !== 'opencode') return [{ kind: BUILTIN, model }];
  // The builtin agent can start with any other name only if the user has given it a server.
  return [program, BUILTIN].map((kind) => ({ kind, model }));
}
