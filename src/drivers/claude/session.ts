import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { paragraphs } from '../../core/prompts.ts';
import { effortOf, warnOfIgnoredEffort } from '../shared/effort.ts';
import { at, listAt, textAt } from '../shared/fields.ts';
import { warnOfUntrustedFiles } from '../shared/folder-trust.ts';
import { cannotSeeImages } from '../shared/images.ts';
import type { JsonLineChannel } from '../shared/json-lines.ts';
import { ERRAND_SERVER } from '../shared/launch-settings.ts';
import { asPlainText, ProgramConversation } from '../shared/program-conversation.ts';
import { openProgram, type ProgramProtocol } from '../shared/program-session.ts';
import { type OwnNotes, projectNotes } from '../shared/project-notes.ts';
import { loginProblem } from '../shared/provider-failure.ts';
import { countWork } from '../shared/transcript-file.ts';
import type { TurnReporter } from '../shared/turn-reporter.ts';
import { ClaudeControlChannel } from './control.ts';
import { contentOf, DroppedImageDetector } from './images.ts';
import { claudeLaunch } from './launch.ts';
import { type ClaudeSettings, claudeHome, readClaudeSettings } from './settings.ts';
import { ClaudeTurn, LOGIN_ADVICE } from './turn.ts';
import { ClaudeUsageTracker } from './usage.ts';

const ON_BACKGROUND_WORK =
  'Your task is not over while a background command runs. Stop those that you no longer need before you answer.';

/** In a trusted folder, Claude Code loads these by itself. */
const ON_DEEPER_NOTES = 'Before you work in a subfolder, read its own CLAUDE.md or AGENTS.md, if it has one.';

const OWN_NOTES: OwnNotes = {
  followsImports: true,
  loads(files) {
    const fallback = files.some(({ name }) => /CLAUDE(\.local)?\.md$/.test(name)) ? undefined : 'AGENTS.md';
    return files.filter(({ name }) => /^(CLAUDE\.|\.claude\/)/.test(name) || name === fallback);
  },
};

class ConversationLostError extends Error {}

export async function openClaude(task: DriverContext): Promise<Session> {
  const settings = await readClaudeSettings(task);
  warnOfUntrustedFiles(task, settings.leftOut);
  // Claude Code reads no notes from a folder whose settings are left out.
  const notes = await projectNotes(task, settings.trusted ? OWN_NOTES : undefined);
  const context = {
    ...task,
    instructions: paragraphs(notes, notes && !settings.trusted && ON_DEEPER_NOTES, task.instructions),
  };
  const conversation = new ProgramConversation(context);
  const launch = await claudeLaunch(context, settings);
  const start = (...flags: string[]) =>
    openProgram(
      context,
      { ...launch, command: [...launch.command, ...flags] },
      (channel) => new ClaudeProtocol(context, channel, conversation, settings),
    );
  if (!conversation.earlierId) return start();
  return start('--resume', conversation.earlierId).catch((error: unknown) => {
    const cause = error instanceof Error ? (error.cause ?? error) : error;
    if (!(cause instanceof ConversationLostError)) throw error;
    conversation.markLost(cause.message);
    return start();
  });
}

class ClaudeProtocol implements ProgramProtocol {
  readonly transcriptSize = countWork(() => this.#findTranscript(), isWork);
  readonly #context: DriverContext;
  readonly #channel: JsonLineChannel;
  readonly #conversation: ProgramConversation;
  readonly #control: ClaudeControlChannel;
  readonly #usage: ClaudeUsageTracker;
  #sessionId = '';
  #turn: ClaudeTurn | undefined;
  #droppedImages: DroppedImageDetector | undefined;
  #failHandshake: ((error: Error) => void) | undefined;

  constructor(
    context: DriverContext,
    channel: JsonLineChannel,
    conversation: ProgramConversation,
    settings: ClaudeSettings,
  ) {
    this.#context = context;
    this.#channel = channel;
    this.#conversation = conversation;
    this.#control = new ClaudeControlChannel(context, channel, settings);
    this.#usage = new ClaudeUsageTracker(context, conversation.earlierId !== undefined);
    channel.listen((message) => this.#receive(message));
  }

  async handshake(): Promise<void> {
    const { agent, instructions } = this.#context;
    const ready = await new Promise((resolve, reject) => {
      this.#failHandshake = reject;
      this.#control.initialize(`${instructions}\n\n${ON_BACKGROUND_WORK}`).then(resolve, reject);
    });
    this.#failHandshake = undefined;
    if (isLoggedOut(at(ready, 'account'))) throw new Error(loginProblem(agent, 'it has no login or key', LOGIN_ADVICE));
    if (!this.#conversation.earlierId) this.#conversation.markInstructionsSent();
    if (effortOf(this.#context)) await this.#checkEffort();
  }

  async turn(prompt: string, reporter: TurnReporter): Promise<TurnEnd> {
    const composed = this.#conversation.composePrompt(prompt, withoutMentions);
    const end = await new Promise<TurnEnd>((finish) => {
      const send = (text: string) => this.#sendUserMessage(text);
      const session = { context: this.#context, control: this.#control, usage: this.#usage, send };
      this.#turn = new ClaudeTurn(session, reporter, finish);
      this.#droppedImages = new DroppedImageDetector(this.#sendUserMessage(contentOf(composed)), composed);
    });
    this.#turn = undefined;
    this.#conversation.noteTurnEnd(end);
    return end;
  }

  async steer(text: string): Promise<boolean> {
    if (!this.#turn) return false;
    await this.#turn.steerDelivered(this.#sendUserMessage(asPlainText(text)));
    return true;
  }

  /** Claude Code lowers an effort that its model lacks. For a model that has none, it drops it in silence. */
  async #checkEffort(): Promise<void> {
    const applied = await this.#control.appliedSettings();
    if (at(applied, 'effort') !== null) return;
    warnOfIgnoredEffort(this.#context, `${textAt(applied, 'model')} has no such setting`);
  }

  #sendUserMessage(content: string | object[]): string {
    const uuid = randomUUID();
    this.#channel.send({ type: 'user', uuid, message: { role: 'user', content } });
    return uuid;
  }

  #receive(message: unknown): void {
    const type = textAt(message, 'type');
    if (type === 'control_response') this.#control.onResponse(message);
    else if (type === 'control_request') void this.#control.onRequest(message);
    else if (type === 'control_cancel_request') this.#control.onCancel(message);
    else if (type === 'system' && textAt(message, 'hook_event')) this.#control.hooks.onHookEvent(message);
    else if (type === 'result' && this.#failHandshake) this.#failHandshake(startFailure(message));
    else if (this.#turn) this.#onTurnMessage(this.#turn, type, message);
  }

  #onTurnMessage(turn: ClaudeTurn, type: string, message: unknown): void {
    if (type === 'result') this.#usage.onResult(message);
    if (type === 'result' || textAt(message, 'subtype') === 'init') {
      this.#sessionId = textAt(message, 'session_id') || this.#sessionId;
      this.#conversation.save(this.#sessionId, { cost: this.#usage.totalCost });
    }
    if (textAt(message, 'subtype') === 'init') this.#warnOfFailedServers(listAt(message, 'mcp_servers'));
    const dropped = this.#droppedImages?.check(message);
    if (dropped) turn.fail(cannotSeeImages(this.#context.agent.name, dropped).message);
    else turn.receive(message);
  }

  /** Claude Code goes on without a server that does not start. Only those that errand added are the task's concern. */
  #warnOfFailedServers(servers: unknown[]): void {
    const { agent, errandServer, emit } = this.#context;
    for (const server of servers.filter((one) => textAt(one, 'status') === 'failed')) {
      const name = textAt(server, 'name');
      if (name === ERRAND_SERVER && errandServer) {
        emit({
          type: 'warning',
          text: `${agent.name} could not start errand's MCP server, so it could not delegate or ask.`,
        });
      } else if (Object.hasOwn(agent.mcp_servers ?? {}, name)) {
        emit({ type: 'warning', text: `${agent.name} could not start the MCP server "${name}".` });
      }
    }
  }

  /**
   * The transcript's folder is named after the project, but a long name is cut and hashed. So every folder is searched
   * for the file.
   */
  async #findTranscript(): Promise<string | undefined> {
    const projects = join(claudeHome(this.#context), 'projects');
    const folders = this.#sessionId ? await readdir(projects) : [];
    return folders.map((folder) => join(projects, folder, `${this.#sessionId}.jsonl`)).find(existsSync);
  }
}

function isWork(entry: unknown): boolean {
  const type = textAt(entry, 'type');
  if (type === 'assistant') return textAt(entry, 'message.model') !== '<synthetic>' && !at(entry, 'isApiErrorMessage');
  return type === 'user' && listAt(entry, 'message.content').some((block) => textAt(block, 'type') === 'tool_result');
}

function isLoggedOut(account: unknown): boolean {
  const keySource = textAt(account, 'apiKeySource') || 'none';
  return (
    textAt(account, 'apiProvider') === 'firstParty' && textAt(account, 'tokenSource') === 'none' && keySource === 'none'
  );
}

function startFailure(result: unknown): Error {
  const message = listAt(result, 'errors').join('; ') || textAt(result, 'result');
  const isLost =
    textAt(result, 'startup_failure_reason').startsWith('resume') || /no conversation found/i.test(message);
  return isLost ? new ConversationLostError(message) : new Error(message);
}

/** Claude Code attaches any file that a prompt names after an `@`, so a clone's notes could have it send any file. */
function withoutMentions(text: string): string {
  return text.replace(/(?<![!-~])@/g, '\\@');
}
