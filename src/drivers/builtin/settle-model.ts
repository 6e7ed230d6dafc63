import type { AgentEntry, Environment } from '../../core/settings.ts';
import { findProgram } from '../../processes/programs.ts';
import { endpointOf, unavailable } from './endpoint.ts';
import { findOllamaModel } from './ollama.ts';
import { PROVIDERS } from './providers.ts';

const NO_MODEL = `No model is connected. Do one of these:
  - Install an agent program and log in to it: Claude Code, Codex, Gemini CLI or OpenCode.
  - Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY.
  - Start Ollama, with a model that can call tools: ollama pull qwen3
  - Name an OpenAI-compatible server: --base-url http://localhost:8000/v1 --model NAME
\`errand demo\` needs none of them.`;

/** The entry's model or else a default, once its server's address and key are known to be there. */
export async function settleModel(entry: AgentEntry, where: { cwd: string; env: Environment }): Promise<string> {
  if (!entry.model && (entry.base_url || entry.api_key_env)) {
    // A default would send one vendor's key to a server that may be another's.
    throw unavailable(`${entry.base_url ? 'base_url' : 'api_key_env'} is set, but no model. Name one with --model.`);
  }
  const model = entry.model || modelWithKey(where.env) || (await localModel(where));
  if (!model) throw unavailable(NO_MODEL);
  endpointOf({ ...entry, model }, where.env);
  return model;
}

function modelWithKey(env: Environment): string | undefined {
  for (const [name, { defaultModel, keyVariables }] of Object.entries(PROVIDERS)) {
    if (defaultModel && keyVariables.some((variable) => env[variable]?.trim())) return `${name}/${defaultModel}`;
  }
  return undefined;
}

/** With no sign of Ollama on this machine, whatever listens on its port is left alone. */
async function localModel(where: { cwd: string; env: Environment }): Promise<string | undefined> {
  if (!where.env.OLLAMA_HOST && !findProgram('ollama', where)) return undefined;
  const name = await findOllamaModel(where.env);
  return name && `ollama/${name}`;
}
