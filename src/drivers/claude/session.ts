import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { asPlainText, Continuity } from '../shared/continuity.ts';
import { at, listAt, textAt } from '../shared/fields.ts';
import type { Link } from '../shared/link.ts';
import { openProgram, type Protocol } from '../shared/program-session.ts';
import { loginProblem } from '../shared/provider-failure.ts';
import type { Reply } from '../shared/reply.ts';
import { countWork } from '../shared/transcript.ts';
import { Control } from './control.ts';
import { claudeHome, claudeLaunch } from './launch.ts';
import { Spending } from './spending.ts';
import { ClaudeTurn, LOGIN } from './turn.ts';

const ON_BACKGROUND_WORK =
  'Your task is not over while a background command runs. Stop those that you no longer need before you answer.';

class ConversationLost extends Error {}

export async function openClaude(context: DriverContext): Promise<Session> {
  const continuity = new Continuity(context);
  const launch = await claudeLaunch(context);
  const start = (...flags: string[]) =>
    openProgram(
      context,
      { ...launch, command: [...launch.command, ...flags] },
      (link) => new ClaudeProtocol(context, link, continuity),
    );
  if (!continuity.earlierId) return start();
  return start('--resume', continuity.earlierId).catch((error: unknown) => {
    if (!(error instanceof ConversationLost)) throw error;
    continuity.lose(error.message);
    return start();
  });
}

class ClaudeProtocol implements Protocol {
  readonly transcriptSize = countWork(() => this.#findTranscript(), isWork);
  readonly #context: DriverContext;
  readonly #link: Link;
  readonly #continuity: Continuity;
  readonly #control: Control;
  readonly #spending: Spending;
  #sessionId = '';
  #turn: ClaudeTurn | undefined;
  #refuseStart: ((error: Error) => void) | undefined;

  constructor(context: DriverContext, link: Link, continuity: Continuity) {
    this.#context = context;
    this.#link = link;
    this.#continuity = continuity;
    this.#control = new Control(context, link);
    this.#spending = new Spending(context, continuity.earlierId !== undefined);
    link.listen((message) => this.#receive(message));
  }

  async handshake(): Promise<void> {
    const { agent, instructions } = this.#context;
    const ready = await new Promise((resolve, reject) => {
      this.#refuseStart = reject;
      this.#control.initialize(`${instructions}\n\n${ON_BACKGROUND_WORK}`).then(resolve, reject);
    });
    this.#refuseStart = undefined;
    if (isLoggedOut(at(ready, 'account'))) throw new Error(loginProblem(agent, 'it has no login or key', LOGIN));
    if (!this.#continuity.earlierId) this.#continuity.instructed();
  }

  async turn(prompt: string, reply: Reply): Promise<TurnEnd> {
    const end = await new Promise<TurnEnd>((finish) => {
      this.#turn = new ClaudeTurn(this.#context.agent, reply, this.#spending, finish);
      this.#say(this.#continuity.compose(prompt));
    });
    this.#turn = undefined;
    return end;
  }

  async steer(text: string): Promise<boolean> {
    if (!this.#turn) return false;
    await this.#turn.expect(this.#say(asPlainText(text)));
    return true;
  }

  #say(content: string): string {
    const uuid = randomUUID();
    this.#link.send({ type: 'user', uuid, message: { role: 'user', content } });
    return uuid;
  }

  #receive(message: unknown): void {
    const type = textAt(message, 'type');
    if (type === 'control_response') this.#control.onResponse(message);
    else if (type === 'control_request') void this.#control.onRequest(message);
    else if (type === 'result' && this.#refuseStart) this.#refuseStart(startFailure(message));
    else if (this.#turn) this.#onTurnMessage(this.#turn, type, message);
  }

  #onTurnMessage(turn: ClaudeTurn, type: string, message: unknown): void {
    if (type === 'result') this.#spending.settle(message);
    if (type === 'result' || textAt(message, 'subtype') === 'init') {
      this.#sessionId = textAt(message, 'session_id') || this.#sessionId;
      this.#continuity.save(this.#sessionId, { cost: this.#spending.totalCost });
    }
    turn.receive(message);
  }

  /** Its folder is named after the project, cut and hashed if that is long, so the file is sought by its own name. */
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
  return isLost ? new ConversationLost(message) : new Error(message);
}
