import { existsSync } from 'node:fs';
import type { DriverContext } from '../../../core/driver.ts';
import { type Connection, connect } from '../../../store/sqlite.ts';
import { hiddenFromShell, writeForProgram } from '../../shared/launch-settings.ts';
import type { ProgramLaunch } from '../../shared/program-session.ts';
import type { Usage } from '../../shared/usage.ts';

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

/** How to start one ACP agent, and the ways in which it differs from other ACP agents. */
export interface Dialect {
  /** Tells the user how to fix a failed login. */
  loginAdvice: string;
  launch(context: DriverContext): Promise<ProgramLaunch>;
  /** The model to select once the session is open, for an agent whose launch cannot name it. */
  sessionModel?(context: DriverContext): string | undefined;
  /**
   * How a steer reaches the agent:
   * - `join`: as a second prompt, which joins the running turn.
   * - `cancel`: errand cancels the turn between two tool calls, and sends the steer as the next prompt.
   * - `afterwards`: as the next prompt, once the turn has ended.
   */
  steering: 'join' | 'cancel' | 'afterwards';
  /** How long to wait after a cancel before the steer is sent. */
  pauseAfterCancelMs?: number;
  /** `launch` sets the agent up to ask for approval before anything that the task's access might forbid. */
  asksFirst?: boolean;
  /** The agent reports a tool call as `pending` while the model is still writing its arguments. */
  announcesTools?: boolean;
  /** The agent never reports the result of an edit, so errand must measure which files changed. */
  silentEdits?: boolean;
  /** The agent ends a failed turn normally, with the error as its text. Only the missing usage shows the failure. */
  hidesFailures?: boolean;
  /**
   * The agent reports success when asked to load a session that it does not have. Only the missing `modes` shows that.
   */
  hidesLostSessions?: boolean;
  /**
   * The agent ends a turn normally when its retries run out. It reports usage only after a model response that it
   * accepted.
   */
  hidesBrokenStreams?: boolean;
  /** Given a failed call's output, returns an entry for `denied` if the agent refused the call by a rule of its own. */
  ownRefusal?(output: string): string | undefined;
  toolName?(call: { id: string; title: string }): string;
  /**
   * Returns a function that reads the agent's own record of a session, or gives `undefined` while that is unreadable.
   */
  recordReader?(context: DriverContext, sessionId: string): () => Promise<SessionRecord | undefined>;
}

/** What an agent stores about a conversation in its own files, but does not report over ACP. */
export interface SessionRecord {
  /** A count that rises when the agent does real work. */
  size: number;
  /** Totals for the whole conversation. */
  usage: Usage;
  model?: string;
  /** When the agent received the user message that its latest model request answers, in epoch milliseconds. */
  lastHeardAt?: number;
  lastResponse?: { text: string; truncated: boolean; errorStatus?: number };
}

/**
 * Lists the key variables for an agent that works with any provider. If its model names a provider, only that
 * provider's keys are listed.
 */
export function providerKeys({ agent }: DriverContext): string[] {
  if (agent.base_url || agent.api_key_env) return [];
  const [provider = '', model] = agent.model?.split('/') ?? [];
  return model ? (PROVIDER_KEYS[provider] ?? []) : Object.values(PROVIDER_KEYS).flat();
}

/**
 * Returns variables that make `bash -c` unset the secrets. `marker` is a variable that the agent sets for its own child
 * processes. Without the test for it, a shell script that starts the agent would lose the secrets too.
 */
export async function hideSecretsFromBash(context: DriverContext, secrets: string[], marker: string): Promise<object> {
  const hidden = hiddenFromShell(context, secrets);
  if (hidden.length === 0) return {};
  const script = [
    `if [ -n "\${${marker}-}" ] && [ -n "\${BASH_EXECUTION_STRING-}" ]; then unset ${hidden.join(' ')}; fi`,
    ...(context.env.BASH_ENV ? ['. "$ERRAND_BASH_ENV"'] : []),
  ];
  const file = await writeForProgram(context, 'bash-env.sh', `${script.join('\n')}\n`);
  return { BASH_ENV: file, ERRAND_BASH_ENV: context.env.BASH_ENV };
}

/** Reads an agent's own SQLite database. Its layout may change with any version, so every failure gives `undefined`. */
export function readDatabase<T>(file: string, read: (database: Connection) => T): T | undefined {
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
