import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import type { AgentEvent } from '../../core/events.ts';
import { newId } from '../../core/ids.ts';
import type { Json } from '../../core/json.ts';
import { instructionsFor, paragraphs } from '../../core/prompts.ts';
import { makeScratch } from '../../processes/scratch.ts';
import { appendJournal, kindOf, readJournal, saveSession, sessionsOf } from '../../store/conversations.ts';
import type { CallingTask } from '../host.ts';
import type { Assignment } from './assignment.ts';
import type { Workplace } from './workplace.ts';
import { worktrees } from './worktree.ts';

interface Parties extends Assignment {
  spec: CallingTask['spec'];
  workplace: Workplace;
  emit(event: AgentEvent): void;
}

/** One attempt's talk with its agent. The agent is started for the first turn, if there is one. */
export class Conversation {
  readonly #parties: Parties;
  #stored: Json | undefined;
  #opening: Promise<Session> | undefined;
  #session: Session | undefined;
  #turn: Promise<TurnEnd> | undefined;

  constructor(parties: Parties) {
    const { host, task, spec, record, emit } = parties;
    this.#parties = parties;
    const sessions = sessionsOf(host.store.db, task.conversation_id);
    this.#stored = spec.agent.can.resume ? sessions.get(kindOf(spec.agent)) : undefined;
    if (this.#stored === undefined && sessions.size > 0 && record.agentIndex === 0) {
      emit({ type: 'warning', text: `${spec.agent.name} cannot read the earlier conversation, so it began a new one` });
    }
  }

  /** Whether the agent will remember what was said before the next turn. */
  get continues(): boolean {
    return this.#stored !== undefined || (this.#session !== undefined && this.#parties.spec.agent.can.resume);
  }

  /** Never rejects. */
  turn(prompt: string): Promise<TurnEnd> {
    this.#turn = this.#run(prompt).catch(
      (error): TurnEnd => ({
        type: 'failure',
        reason: this.#session ? 'agent_died' : 'launch_error',
        error: messageOf(error),
      }),
    );
    return this.#turn;
  }

  transcriptSize(): Promise<number> | undefined {
    return this.#session?.transcriptSize?.();
  }

  /** Lets a turn that was aborted wind down, then lets the agent go. */
  async close(): Promise<void> {
    await this.#turn;
    await this.#parties.steering.settled();
    await (await this.#opening)?.close();
  }

  async #run(prompt: string): Promise<TurnEnd> {
    const { spec, record, recorder, guard, steering, workplace, signal } = this.#parties;
    this.#opening ??= this.#open();
    const session = await this.#opening;
    this.#session = session;
    if (spec.agent.opaque) await workplace.changes.baseline();
    else record.toolCalls ??= 0;
    if (signal.aborted) return { type: 'aborted' };

    recorder.log({ type: 'prompt', text: prompt });
    const steered = paragraphs(prompt, ...steering.takeForPrompt());
    recorder.current.reset();
    guard.watchdog.begin('its prompt being sent', guard.now());
    const turn = () => steering.during(session, session.turn(steered));
    return spec.agent.opaque ? this.#asOneToolCall(turn) : turn();
  }

  /** Whatever changes during the turn of an agent that reports no tool calls may be its doing. */
  async #asOneToolCall(turn: () => Promise<TurnEnd>): Promise<TurnEnd> {
    const { spec, workplace } = this.#parties;
    const id = newId();
    workplace.changes.observe({ type: 'tool_start', id, name: spec.agent.name, input: spec.goal, effect: 'any' });
    const end = await turn();
    workplace.changes.observe({ type: 'tool_end', id, output: '', failed: false });
    return end;
  }

  async #open(): Promise<Session> {
    const { host, spec, recorder, guard } = this.#parties;
    const driver = host.drivers.find(({ name }) => name === spec.agent.driver);
    if (!driver || !('open' in driver))
      throw new Error(`this build of errand has no driver called ${spec.agent.driver}`);
    recorder.current.set('starting');
    guard.watchdog.launch(guard.now(), spec.agent.opaque);
    const { worktree } = this.#parties.workplace;
    return driver.open(
      this.#context(spec.worktree ? worktree && (await worktrees()).describeWorktree(worktree) : undefined),
    );
  }

  #context(aboutWorktree: string | undefined): DriverContext {
    const { host, task, spec, record, recorder, workplace, recovering, signal, emit } = this.#parties;
    const { db, home } = host.store;
    return {
      taskId: task.id,
      spec,
      agent: spec.agent,
      folder: workplace.folder,
      worktree: record.worktree,
      env: host.env,
      home,
      scratch: () => makeScratch(task.id),
      instructions: instructionsFor(spec, spec.agent, aboutWorktree),
      session: this.#stored,
      recovering: recovering && record.heard,
      journal: {
        read: () => readJournal(db, task.conversation_id),
        append: (entries) => {
          const appended = recorder.write(() => appendJournal(db, task.conversation_id, entries));
          this.#markHeard();
          return appended;
        },
      },
      processes: workplace.processes,
      delegation: workplace.connection.delegation,
      errandServer: workplace.connection.errandServer,
      signal,
      emit: (event) => {
        if (event.type === 'session') {
          this.#stored = event.session;
          void recorder.write(() => saveSession(db, task.conversation_id, spec.agent, event.session));
        }
        emit(event);
        if (event.type === 'text' || event.type === 'tool_start') this.#markHeard();
      },
      beforeChanges: () => workplace.changes.baseline(),
    };
  }

  /** Stored at once: after a crash, it decides whether the agent is given its prompt again. */
  #markHeard(): void {
    const { record, recorder } = this.#parties;
    if (record.heard) return;
    record.heard = true;
    void recorder.save();
  }
}
