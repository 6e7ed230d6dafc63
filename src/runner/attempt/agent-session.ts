import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import type { AgentEvent } from '../../core/events.ts';
import { newId } from '../../core/ids.ts';
import type { Json } from '../../core/json.ts';
import { instructionsFor, type PromptContext, paragraphs } from '../../core/prompts.ts';
import { conversationKindOf } from '../../core/record.ts';
import { proxiesWithPassword } from '../../core/secrets.ts';
import { clipMiddle } from '../../core/text.ts';
import { withoutSecrets } from '../../processes/environment.ts';
import { makeScratch } from '../../processes/scratch.ts';
import { appendJournal, readJournal, saveSession, sessionsOf } from '../../store/conversations.ts';
import { descendantsOfTry } from '../../store/tries.ts';
import type { AttemptContext } from './context.ts';
import type { AttemptResources } from './resources.ts';
import { loadWorktrees } from './worktree.ts';

/** Several copies of an answer are in memory while it is stored, and the runner's memory must stay bounded. */
const LONGEST_ANSWER = 8_000_000;

/** Opens the agent's `Session` through its driver when the first prompt is sent, runs its turns, and closes it. */
export class AgentSessionController {
  readonly #context: AttemptContext;
  readonly #resources: AttemptResources;
  readonly #emit: (event: AgentEvent) => void;
  /** What the driver needs in order to continue the conversation of an earlier attempt or task. */
  readonly #storedSession: Json | undefined;
  #opening: Promise<Session> | undefined;
  #session: Session | undefined;
  #turn: Promise<TurnEnd> | undefined;
  #hasCheckedProxies = false;

  constructor(context: AttemptContext, resources: AttemptResources, emit: (event: AgentEvent) => void) {
    this.#context = context;
    this.#resources = resources;
    this.#emit = emit;
    const { agent } = resources.spec;
    const sessions = sessionsOf(context.services.store.db, context.task.conversation_id);
    this.#storedSession = agent.can.resume ? sessions.get(conversationKindOf(agent)) : undefined;
    if (this.#storedSession === undefined && sessions.size > 0 && context.record().agentIndex === 0) {
      emit({ type: 'warning', text: `${agent.name} cannot read the earlier conversation, so it began a new one` });
    }
  }

  /** Whether there is an earlier conversation that the agent can go on with. */
  get agentRemembers(): boolean {
    return this.#storedSession !== undefined;
  }

  /** The tasks that the agent had started before a crash, which it must not start again. */
  get childrenBeforeCrash(): PromptContext['children'] {
    const { services, task, isRecovering, record } = this.#context;
    if (!isRecovering) return [];
    return descendantsOfTry(services.store.db, task, record()).filter((child) => child.parent_id === task.id);
  }

  /** Never rejects. */
  turn(prompt: string): Promise<TurnEnd> {
    this.#turn = this.#sendPrompt(prompt).catch(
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

  /** Waits for an aborted turn to wind down, and then shuts the agent down. */
  async close(): Promise<void> {
    await this.#turn;
    await this.#context.steers.offersAnswered();
    await (await this.#opening)?.close();
  }

  async #sendPrompt(prompt: string): Promise<TurnEnd> {
    const { recorder, monitor, steers, signal, record, dispatch } = this.#context;
    const { spec, changes } = this.#resources;
    this.#opening ??= this.#openSession();
    const session = await this.#opening;
    this.#session = session;
    dispatch({ type: 'agent_ready' });
    if (spec.agent.opaque) await changes.baseline();
    if (signal.aborted) return { type: 'aborted' };

    recorder.log({ type: 'prompt', text: prompt });
    const needsAnswer = record().objection !== undefined || steers.pending.length > 0;
    const withSteers = paragraphs(prompt, ...steers.takeForPrompt());
    recorder.currentStep.beginTurn();
    monitor.watchdog.begin('its prompt being sent', monitor.now());
    const turn = () => steers.forwardDuring(session, session.turn(withSteers, needsAnswer));
    return this.#boundAnswer(await (spec.agent.opaque ? this.#asOneToolCall(turn) : turn()));
  }

  /** An opaque agent reports no tool calls, so any file that changes during its turn may be its doing. */
  async #asOneToolCall(turn: () => Promise<TurnEnd>): Promise<TurnEnd> {
    const { spec, changes } = this.#resources;
    const id = newId();
    changes.observe({ type: 'tool_start', id, name: spec.agent.name, input: spec.goal, effect: 'any' });
    const end = await turn();
    changes.observe({ type: 'tool_end', id, output: '', failed: false });
    return end;
  }

  #boundAnswer(end: TurnEnd): TurnEnd {
    const { services, signal, dispatch } = this.#context;
    if (end.type !== 'answer' || end.text.length <= LONGEST_ANSWER || signal.aborted) return end;
    dispatch({ type: 'warnings', warnings: [`the answer was cut to ${LONGEST_ANSWER} characters`] });
    // Secrets are hidden first, since one that the cut went through could no longer be recognised.
    return { type: 'answer', text: clipMiddle(services.store.db.redactor.text(end.text), LONGEST_ANSWER) };
  }

  async #openSession(): Promise<Session> {
    const { services, recorder, monitor } = this.#context;
    const { spec, worktree } = this.#resources;
    const driver = services.drivers.find(({ name }) => name === spec.agent.driver);
    if (!driver || !('open' in driver)) {
      throw new Error(`this build of errand has no driver called ${spec.agent.driver}`);
    }
    recorder.currentStep.set('starting');
    // A check is a command too, even if the agent runs none.
    if (spec.verify) this.#warnOfHiddenProxies();
    monitor.watchdog.launch(monitor.now(), spec.agent.opaque);
    const aboutWorktree = spec.worktree && worktree ? (await loadWorktrees()).describeWorktree(worktree) : undefined;
    return driver.open(this.#driverContext(aboutWorktree));
  }

  #driverContext(aboutWorktree: string | undefined): DriverContext {
    const { services, task, recorder, isRecovering, signal, record, dispatch, askPerson } = this.#context;
    const { spec, subagentLeads, processes, changes, connection } = this.#resources;
    const { db, home } = services.store;
    return {
      taskId: task.id,
      spec,
      agent: spec.agent,
      folder: spec.cwd,
      worktree: record().worktree,
      subagentLeads,
      env: services.env,
      home,
      scratch: () => makeScratch(task.id),
      instructions: instructionsFor(spec, spec.agent, aboutWorktree),
      session: this.#storedSession,
      recovering: isRecovering && record().heard,
      journal: {
        read: () => readJournal(db, task.conversation_id),
        append: (entries) => {
          const appended = recorder.write(() => appendJournal(db, task.conversation_id, entries));
          dispatch({ type: 'prompt_stored' });
          return appended;
        },
      },
      processes,
      delegation: connection.delegation,
      errandServer: connection.errandServer,
      signal,
      emit: (event) => {
        if (event.type === 'session') {
          void recorder.write(() => saveSession(db, task.conversation_id, spec.agent, event.session));
        }
        this.#emit(event);
        if (event.type === 'tool_start' && event.effect === 'any') this.#warnOfHiddenProxies();
      },
      askPerson,
      beforeChanges: () => changes.baseline(),
    };
  }

  /** A command that lacks the proxy fails with a network error that does not say why. */
  #warnOfHiddenProxies(): void {
    if (this.#hasCheckedProxies) return;
    this.#hasCheckedProxies = true;
    const { env } = this.#context.services;
    const visible = withoutSecrets(env, this.#resources.spec.settings.env_allow);
    const hidden = proxiesWithPassword(env).filter((name) => !(name in visible));
    if (hidden.length === 0) return;
    const advice = `If they need the network, set env_allow: [${hidden.join(', ')}].`;
    this.#emit({
      type: 'warning',
      text: `The task's commands ran without the proxy, whose address holds a password. ${advice}`,
    });
  }
}
