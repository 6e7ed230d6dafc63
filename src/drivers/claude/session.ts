import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { at, listAt, textAt } from '../shared/fields.ts';
import type { JsonLineChannel } from '../shared/json-lines.ts';
import { asPlainText, ProgramConversation } from '../shared/program-conversation.ts';
import { openProgram, type ProgramProtocol } from '../shared/program-session.ts';
import { loginProblem } from '../shared/provider-failure.ts';
import { countWork } from '../shared/transcript-file.ts';
import type { TurnReporter } from '../shared/turn-reporter.ts';
import { ClaudeControlChannel } from './control.ts';
import { claudeHome, claudeLaunch } from './launch.ts';
import { ClaudeTurn, LOGIN_ADVICE } from './turn.ts';
import { ClaudeUsageTracker } from './usage.ts';

const ON_BACKGROUND_WORK =
  'Your task is not over while a background command runs. Stop those that you no longer need before you answer.';

class ConversationLostError extends Error {}

export async function openClaude(context: DriverContext): Promise<Session> {
  const conversation = new ProgramConversation(context);
  const launch = await claudeLaunch(context);
  const start = (...flags: string[]) =>
    openProgram(
      context,
      { ...launch, command: [...launch.command, ...flags] },
      (channel) => new ClaudeProtocol(context, channel, conversation),
    );
  if (!conversation.earlierId) return start();
  return start('--resume', conversation.earlierId).catch((error: unknown) => {
    if (!(error instanceof ConversationLostError)) throw error;
    conversation.markLost(error.message);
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
  #failHandshake: ((error: Error) => void) | undefined;

  constructor(context: DriverContext, channel: JsonLineChannel, conversation: ProgramConversation) {
    this.#context = context;
    this.#channel = channel;
    this.#conversation = conversation;
    this.#control = new ClaudeControlChannel(context, channel);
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
  }

  async turn(prompt: string, reporter: TurnReporter): Promise<TurnEnd> {
    const end = await new Promise<TurnEnd>((finish) => {
      this.#turn = new ClaudeTurn(this.#context.agent, reporter, this.#usage, finish);
      this.#sendUserMessage(this.#conversation.composePrompt(prompt));
    });
    this.#turn = undefined;
    return end;
  }

  async steer(text: string): Promise<boolean> {
    if (!this.#turn) return false;
    await this.#turn.steerDelivered(this.#sendUserMessage(asPlainText(text)));
    return true;
  }

  #sendUserMessage(content: string): string {
    const uuid = randomUUID();
    this.#channel.send({ type: 'user', uuid, message: { role: 'user', content } });
    return uuid;
  }

  #receive(message: unknown): void {
    const type = textAt(message, 'type');
    if (type === 'control_response') this.#control.onResponse(message);
    else if (type === 'control_request') void this.#control.onRequest(message);
    else if (type === 'result' && this.#failHandshake) this.#failHandshake(startFailure(message));
    else if (this.#turn) this.#onTurnMessage(this.#turn, type, message);
  }

  #onTurnMessage(turn: ClaudeTurn, type: string, message: unknown): void {
    if (type === 'result') this.#usage.onResult(message);
    if (type === 'result' || textAt(message, 'subtype') === 'init') {
      this.#sessionId = textAt(message, 'session_id') || this.#sessionId;
      this.#conversation.save(this.#sessionId, { cost: this.#usage.totalCost });
    }
    turn.receive(message);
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
