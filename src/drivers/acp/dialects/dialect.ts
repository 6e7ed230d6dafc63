import { existsSync } from 'node:fs';
import type { DriverContext } from '../../../core/driver.ts';
import { type Connection, connect } from '../../../store/sqlite.ts';
import type { Refusal } from '../../shared/access-policy.ts';
import { hiddenFromShell, writeForProgram } from '../../shared/launch-settings.ts';
import type { ProgramLaunch } from '../../shared/program-session.ts';
import type { OwnNotes } from '../../shared/project-notes.ts';
import type { Usage } from '../../shared/usage.ts';

export const PROVIDER_KEYS: Record<string, string[]> = {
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
  /** errand must never send the agent `authenticate`. */
  forbidsAuthenticate?: boolean;
  launch(context: DriverContext): Promise<AcpLaunch>;
  /** The model to select once the session is open, for an agent whose launch cannot name it. */
  sessionModel?(context: DriverContext): string | undefined;
  /** Selecting a model takes away the tools of the session's MCP servers, until the session is loaded again. */
  modelDropsServers?: boolean;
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
  /** The title of a shell's call is its whole command. Otherwise errand looks for `$ COMMAND` in the content. */
  titleIsCommand?: boolean;
  /** Joins the lines of a command's output again, for an agent that reports it as its terminal shows it. */
  unwrapOutput?(output: string): string;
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
  /** The agent stores a conversation without its images, so they are sent again whenever it is loaded. */
  forgetsImages?: boolean;
  /** The agent sends one `usage_update` at the end of each response of its model. */
  marksResponseEnds?: boolean;
  /** Given a failed call's output, returns an entry for `denied` if the agent refused the call by a rule of its own. */
  ownRefusal?(output: string): string | undefined;
  /** Matches the whole output of a call that the agent refused, without asking, by one of the user's rules. */
  deniedByRule?: RegExp;
  /** The name of the agent's shell tool. */
  shellTool?: string;
  /** The agent refuses a call by itself if its request for permission has no answer after this long. */
  longestApprovalMs?: number;
  /** If errand chooses an option that was not offered, the agent refuses the call and quotes the option to the model. */
  quotesUnknownOptions?: boolean;
  /** A slash command that adds a message to the result of the tool call that is under way. */
  addToResultCommand?: string;
  /** The tool that runs a subagent. Its kind is `think`, but the subagent's calls are not reported and may change files. */
  subagentTool?: string;
  /** The agent ends its turn when a request for permission is refused, so errand must prompt it to go on. */
  stopsAtRefusal?: boolean;
  /** The agent reports no start of a call that it asks about. Its request is all that describes the call. */
  startsCallsByAsking?: boolean;
  /** Recognises a notice of the program's own, for an agent that sends those as if its model had said them. */
  noticeIn?(chunk: string): Notice | undefined;
  /** Gives the usual fields of a tool call, such as `name` and `content`, for an agent that has them elsewhere. */
  completeCall?(call: unknown): object;
  toolName?(call: { id: string; title: string }): string;
  /**
   * Returns a function that reads the agent's own record of a session, or gives `undefined` while that is unreadable.
   */
  recordReader?(context: DriverContext, sessionId: string): () => Promise<SessionRecord | undefined>;
}

/** How to start the agent for one task, and the steps beyond ACP that this run of it needs. */
export interface AcpLaunch extends ProgramLaunch {
  /** The launch has set the task's effort, or warned that it cannot. Otherwise the option `thought_level` is used. */
  handlesEffort?: boolean;
  /** The error with which the agent opens no session, if its model has no effort. It is then started again without. */
  refusesEffort?: RegExp;
  /** Resolves with an error that must end the turn, for one that the agent works around and does not report over ACP. */
  failure?: Promise<string>;
  /** The project's notes that the agent reads by itself. errand sends it the others. */
  ownNotes?: OwnNotes;
  /** Names of notes that only this agent knows, for errand to read in its place. */
  moreNotesNames?: string[];
  /**
   * Given the `toolCall` of a request for permission, finds the rule in the user's own settings that does not allow the
   * call. ACP does not say why an agent asks. `args` are the call's arguments, if the agent's record has them.
   * `offersAlways` tells whether the request offers to allow the call for good.
   */
  userRuleFor?(call: unknown, args: unknown, offersAlways: boolean): Promise<UserRule | undefined>;
  /** Finds the tool and the whole input that a request is about, for an agent whose request has another id or input. */
  findCall?(call: unknown, sessionId: string): Promise<ToolUse | undefined>;
  /** Refuses a request with a message for the model, for which ACP has no field. */
  refuseWithMessage?(call: unknown, message: string): Promise<void>;
  /** Begins to answer requests for permission that the agent does not send over ACP. It is called often while a tool runs. */
  answerUnsentRequests?(sessionId: string, approver: Approver): Promise<void>;
  /** Takes the place of `session/new`, and returns the new session's id. `load` sends `session/load`. */
  createSession?(load: (sessionId: string) => Promise<unknown>): Promise<string>;
  /** Wraps the loading of an earlier session, for an agent that ties a session to the folder in which it began. */
  loadSession?(sessionId: string, load: () => Promise<unknown>): Promise<unknown>;
  /** Runs once the session is open. It may warn, or throw to keep the task from starting. `model` may be empty. */
  checkSession?(sessionId: string, model: string): Promise<void>;
}

export interface Notice {
  type: 'remark' | 'retry' | 'error';
  text: string;
}

export interface ToolUse {
  tool: string;
  input: unknown;
}

/** How errand decides a request for permission, which it gets as an ACP `toolCall`. */
export interface Approver {
  refusalFor(call: unknown): Promise<Refusal | undefined>;
  /** The agent no longer waits for the answer about this call. */
  withdraw(toolCallId: string): void;
}

export interface UserRule {
  /** How the user knows the rule, as in `the rule "git push*"`. */
  name: string;
  decision: 'ask' | 'deny';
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
  lastResponse?: { text: string; truncated: boolean; filtered?: boolean; error?: string; errorStatus?: number };
  /** The first answer to the latest prompt, if a hook made the model go on after it. */
  firstAnswer?: string;
  /** The last answer to the latest prompt, for an agent that may send the text of a cancelled request before it. */
  lastAnswer?: string;
  /** The model's latest response has a call with no result yet, which the agent may not have reported. */
  hasOpenCalls?: boolean;
  /** The arguments of a recent tool call, for an agent that does not send them. */
  argumentsOf?(callId: string): unknown;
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
