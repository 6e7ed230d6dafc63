import { existsSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { quotaOf } from '../../core/admission.ts';
import type { TurnEnd } from '../../core/driver.ts';
import type { AgentEvent } from '../../core/events.ts';
import type { Ending } from '../../core/outcome.ts';
import type { SpawnRequest } from '../../core/processes.ts';
import { openingPrompt } from '../../core/prompts.ts';
import { addNote, agentOf } from '../../core/record.ts';
import { judgeAnswer } from '../../core/report.ts';
import type { TaskSpec } from '../../core/task.ts';
import { clipMiddle } from '../../core/text.ts';
import { supportFolderOf } from '../../disk/worktree-roots.ts';
import { exhaustedQuotas } from '../../store/quotas.ts';
import { descendantsOf } from '../../store/task-rows.ts';
import { setupVariables } from '../../workspace/worktree/environment.ts';
import type { Assignment } from './assignment.ts';
import { checkAnswer } from './checks.ts';
import { type CommandResult, runCommand } from './command.ts';
import { Conversation } from './conversation.ts';
import { type Dependency, dependenciesOf } from './dependencies.ts';
import type { Probes } from './guard.ts';
import { afterFailure, type Handover } from './handover.ts';
import { Meter } from './meter.ts';
import { relayTask } from './relay/relay.ts';
import { watchForLoops } from './repetition.ts';
import { openWorkplace, type Workplace } from './workplace.ts';
import { needsNewWorktree, prepareWorktree, showingProgress, withCheckRelocated, worktrees } from './worktree.ts';

/** Several copies of an answer are in memory while it is stored, and the runner's memory is bounded. */
const LONGEST_ANSWER = 8_000_000;

/** The course of an attempt that nothing interrupts: prepare the folder, then turns and checks until one decides. */
export class Work {
  readonly #of: Assignment;
  readonly #watchLoops: (event: AgentEvent) => void;
  readonly #meter: Meter;
  #conversation: Conversation | undefined;
  #sealed = false;
  workplace: Workplace | undefined;
  /** Settles once nothing is under way that an ending must wait for: a worktree being made, or a worker's last word. */
  prepared: Promise<unknown> | undefined;

  readonly probes: Probes = {
    transcriptSize: () => this.#conversation?.transcriptSize(),
    toolCpuMs: async () => (await this.workplace?.processes.toolCpuMs()) ?? 0,
  };

  constructor(of: Assignment) {
    const { host, task, spec, record } = of;
    this.#of = of;
    this.#meter = new Meter(record, agentOf(spec, record), spec.settings.prices, (spending) =>
      host.budgets.spend(task.id, spending),
    );
    this.#watchLoops = watchForLoops({
      warn: (text, warning) => {
        of.steering.nudge(text);
        this.#emit({ type: 'warning', text: warning });
      },
      end: of.end,
      stepFinished: host.stepFinished,
    });
  }

  /** Gives nothing if the attempt was ended meanwhile. */
  run(): Promise<Ending | Handover | undefined> {
    const { remote } = agentOf(this.#of.spec, this.#of.record);
    if (!remote) return this.#runHere();
    const relaying = relayTask(this.#of, remote);
    this.prepared = relaying.catch(() => {});
    return relaying;
  }

  async #runHere(): Promise<Ending | Handover | undefined> {
    const { host, task, spec, record, recovering, signal } = this.#of;
    const hasFolder = !needsNewWorktree(spec, record);
    // A resume may bring other settings, so its worktree is looked at again before its agent starts.
    const isReady = hasFolder && (!spec.worktree || record.heard || record.answered || (recovering && !spec.resumes));
    // Even a task that goes no further has files to be measured, if it ran before a crash.
    if (recovering && isReady) this.#moveIn();
    // A stop or a verdict that is already waiting gets its turn before anything starts.
    await nextTurn();
    if (signal.aborted) return undefined;

    const dependencies = dependenciesOf(host.store.db, task);
    if (!Array.isArray(dependencies)) return dependencies;
    const obstacle = this.#obstacle() ?? (isReady ? undefined : await this.#prepareWorktree(dependencies));
    if (obstacle || signal.aborted) return obstacle;
    return this.#converse(dependencies);
  }

  async close(): Promise<void> {
    await this.#conversation?.close();
  }

  /** From here on, a late event changes nothing. */
  async seal(): Promise<void> {
    this.#sealed = true;
    await this.#meter.settled;
  }

  #obstacle(): Ending | Handover | undefined {
    const { host, spec, record } = this.#of;
    const agent = agentOf(spec, record);
    if (!existsSync(spec.cwd)) return { reason: 'launch_error', error: `its folder ${spec.cwd} no longer exists` };
    const hasFallback = record.agentIndex < spec.fallbacks.length;
    if (hasFallback && exhaustedQuotas(host.store.db, Date.now()).has(quotaOf(agent))) {
      return { cause: 'it is out of quota', toFallback: true, resetsAt: undefined };
    }
    return undefined;
  }

  async #prepareWorktree(dependencies: Dependency[]): Promise<Ending | undefined> {
    const { host, spec, record, recorder, signal } = this.#of;
    const preparing = showingProgress(this.#of, (report) => prepareWorktree(this.#of, dependencies, report));
    this.prepared = preparing.catch(() => {});
    let worktree = await preparing;
    if (signal.aborted) return undefined;
    // A worktree that holds work is set up again only if the call that resumes it names another command.
    const setup = record.settingUp ? spec.settings.worktree_setup : spec.chosen.worktree_setup;
    if (setup && (record.settingUp || setup !== worktree.setup)) {
      recorder.current.set('starting', `worktree_setup: ${setup}`);
      const writable = [worktree.path, supportFolderOf(worktree.path)];
      const { worktree: known } = this.#moveIn();
      const request = { writable, env: known && setupVariables(known, host.env) };
      const { passed, output } = await this.#command('worktree_setup', setup, request);
      if (!passed) return { reason: 'launch_error', error: `worktree_setup failed:\n${output}` };
      if (record.settingUp) worktree = await (await worktrees()).markStart(worktree, host.env);
      record.worktree = { ...worktree, setup };
    }
    record.settingUp = false;
    await recorder.save();
    return undefined;
  }

  async #converse(dependencies: Dependency[]): Promise<Ending | Handover | undefined> {
    const { host, task, record, recorder, recovering, signal } = this.#of;
    const workplace = this.#moveIn();
    const spec = await withCheckRelocated(this.#of, workplace);
    const emit = (event: AgentEvent) => this.#emit(event);
    const conversation = new Conversation({ ...this.#of, spec: this.#specAtWork(), workplace, emit });
    this.#conversation = conversation;
    const agent = agentOf(spec, record);
    if (recovering && !record.answered && (!agent.can.resume || (record.heard && !conversation.continues))) {
      return { reason: 'runner_lost', error: `its runner died, and ${agent.name} cannot continue its conversation` };
    }

    const children = recovering
      ? descendantsOf(host.store.db, task).filter((child) => child.parent_id === task.id)
      : [];
    let prompt = openingPrompt(spec, record, { continues: conversation.continues, recovering, dependencies, children });
    while (!signal.aborted) {
      if (!record.answered) {
        const unanswered = this.#take(await conversation.turn(prompt));
        if (unanswered) return unanswered;
      }
      const verdict = await checkAnswer(spec, record, (command) => this.#verify(command));
      if (!('objection' in verdict)) return verdict;
      Object.assign(record, { answered: false, objection: verdict.objection });
      await recorder.save();
      prompt = conversation.continues
        ? verdict.objection
        : openingPrompt(spec, record, { continues: false, recovering: false, dependencies, children: [] });
    }
    return undefined;
  }

  /** Accepts a turn's answer, or says what follows from there being none. The agent's last text is then kept. */
  #take(end: TurnEnd): Ending | Handover | undefined {
    const { spec, record, signal } = this.#of;
    if (end.type === 'failure') return afterFailure(spec, record, end);
    if (end.type === 'aborted' || signal.aborted) {
      return { reason: 'agent_died', error: `${agentOf(spec, record).name} broke off its turn` };
    }
    if (end.text.trim() === '') return judgeAnswer(end.text);
    this.#accept(end.text);
    return undefined;
  }

  #accept(answer: string): void {
    const { host, record, recorder } = this.#of;
    if (answer.length > LONGEST_ANSWER) addNote(record.warnings, `the answer was cut to ${LONGEST_ANSWER} characters`);
    const text =
      answer.length > LONGEST_ANSWER ? clipMiddle(host.store.db.redactor.text(answer), LONGEST_ANSWER) : answer;
    Object.assign(record, { answered: true, objection: undefined, text });
    recorder.tally.endMessage();
  }

  async #verify(command: string): Promise<CommandResult> {
    await this.#of.recorder.save();
    this.#of.recorder.current.set('verifying', command);
    const { worktree } = this.#moveIn();
    const imports = worktree && (await (await worktrees()).watchImports(worktree, command));
    const result = await this.#command('verify', command, { env: imports?.env });
    const objection = result.passed && (await imports?.objection());
    return objection ? { passed: false, output: `${result.output.trimEnd()}\n[${objection}]`.trimStart() } : result;
  }

  /** errand's own commands are watched and logged, but count neither as the agent's calls nor as its changes. */
  #command(name: string, command: string, request: Pick<SpawnRequest, 'writable' | 'env'>): Promise<CommandResult> {
    const { host, guard, recorder } = this.#of;
    guard.watchdog.begin(`the start of ${name}`, guard.now());
    return runCommand(name, command, {
      processes: this.#moveIn().processes,
      ...request,
      redact: (text) => host.store.db.redactor.text(text),
      emit: (event) => {
        guard.watchdog.observe(event, guard.now());
        recorder.transcribe(event);
      },
    });
  }

  #emit(event: AgentEvent): void {
    if (this.#sealed) return;
    const { guard, recorder } = this.#of;
    guard.watchdog.observe(event, guard.now());
    this.workplace?.changes.observe(event);
    recorder.observe(event);
    if (event.type === 'usage') this.#meter.count(event);
    this.#watchLoops(event);
  }

  #moveIn(): Workplace {
    const { host, task, guard } = this.#of;
    this.workplace ??= openWorkplace(host, {
      ...this.#of,
      caller: { id: task.id, spec: this.#specAtWork(), whileWaiting: (wait) => guard.whileWaiting(wait) },
    });
    return this.workplace;
  }

  #specAtWork(): TaskSpec {
    const { spec, record } = this.#of;
    const fallbacks = spec.fallbacks.slice(record.agentIndex);
    return { ...spec, agent: agentOf(spec, record), fallbacks, cwd: record.worktree?.folder ?? spec.cwd };
  }
}
