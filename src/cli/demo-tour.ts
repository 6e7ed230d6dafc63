// The story that `errand demo` tells. Each step shows a command, does what that command does, and prints its result.

import { createLogUpdate } from 'log-update';
import type { DelegationApi } from '../core/delegation.ts';
import type { InboxItem } from '../core/inbox.ts';
import { isLeftOut, type LandProgress } from '../core/landing.ts';
import { shortId } from '../core/text.ts';
import { type DemoEnvironment, git } from '../demo/environment.ts';
import { ANSWER, BATCH, LEAD_GOAL, wentAsScripted } from '../demo/script.ts';
import { landingLines } from './commands/land.ts';
import { print, type View, wantsJson } from './output.ts';
import { withTitles } from './print-outcomes.ts';
import { isTerminal, paragraph } from './terminal.ts';
import { inboxLines } from './views/inbox.ts';
import { type OutcomeReport, outcomeReport } from './views/outcomes.ts';
import { liveTree } from './views/tasks.ts';
import { openProgress, stopAndWait, waitWithProgress } from './wait.ts';

interface Tour {
  delegation: DelegationApi;
  environment: DemoEnvironment;
  interrupted: AbortSignal;
}

/** Gives the outcomes of all tasks, and whether the tour reached the branch that the script leads to. */
export async function runTour(tour: Tour): Promise<{ report: OutcomeReport; succeeded: boolean }> {
  const { delegation, interrupted } = tour;
  let hasLanded = false;
  try {
    await handOutWork(tour);
    const items = await readInbox(tour);
    await answerQuestion(tour, items);
    hasLanded = await landEverything(tour, items);
  } catch (error) {
    if (!interrupted.aborted) throw error;
  } finally {
    // No task may outlive the scratch folder.
    const { task_ids } = await delegation.stop('all');
    if (task_ids.length > 0) await stopAndWait(delegation, task_ids);
  }
  const tasks = await delegation.list({ all: true });
  // Programs that read the JSON expect the lead last.
  const leadLast = tasks.toSorted((a, b) => Number(a.kind === 'lead') - Number(b.kind === 'lead'));
  const report = await withTitles(delegation, await delegation.show(leadLast.map(({ task_id }) => task_id)));
  return { report, succeeded: hasLanded && wentAsScripted(report) };
}

async function handOutWork(tour: Tour): Promise<void> {
  const { delegation } = tour;
  await narrate(
    '1. In the evening, hand out three tasks, each with a worktree and a check. A lead agent gets a goal too: it \
delegates, and asks another project. One of its subagents gets stuck on purpose.',
    'errand delegate --tasks night.yaml --detach',
    `errand run "${LEAD_GOAL}"`,
  );
  const batch = await delegation.delegate(BATCH);
  const lead = await delegation.run({ goal: LEAD_GOAL });
  const ids = [batch.batch_id, ...lead.task_ids];
  await waitFor(tour, ids);
  // On a terminal, the progress display has left this tree on the screen.
  if (!isTerminal(process.stderr)) {
    await show(await delegation.list({ ids }), (tasks, screen) => [...liveTree(tasks, screen), '']);
  }
  await show(await withTitles(delegation, await delegation.show(lead.task_ids)), outcomeReport);
}

async function readInbox({ delegation }: Tour): Promise<InboxItem[]> {
  const inbox = await delegation.inbox();
  await narrate('2. In the morning, see what waits for you.', 'errand inbox');
  await show(inbox, (safe, screen) => inboxLines(safe, { showsPlaces: false, now: Date.now() }, screen));
  return inbox.items;
}

async function answerQuestion(tour: Tour, items: InboxItem[]): Promise<void> {
  const { delegation } = tour;
  const question = items.find(({ kind }) => kind === 'question');
  if (!question) return;
  await narrate('3. Answer the question.', `errand resume ${shortId(question.task_id)} "${ANSWER}"`);
  const { task_ids } = await delegation.resume({ id: question.task_id, message: ANSWER });
  await waitFor(tour, task_ids);
  await show(await withTitles(delegation, await delegation.show(task_ids)), outcomeReport);
}

async function landEverything({ delegation, environment, interrupted }: Tour, items: InboxItem[]): Promise<boolean> {
  const ids = [...new Set(items.map(({ batch_id }) => batch_id))];
  await narrate(
    '4. Land it all. The rename and the email each pass alone, but fail together, so the email goes back to its agent.',
    `errand land ${ids.map(shortId).join(' ')} --resolve`,
  );
  // The steps share one line, which keeps the tour short.
  const line = isTerminal(process.stderr) ? createLogUpdate(process.stderr, { showCursor: true }) : undefined;
  const onProgress = ({ position, total, step }: LandProgress) => line?.(`[${position}/${total}] ${step}`);
  const landing = await delegation.land({ ids, resolve: true }, { signal: interrupted, onProgress });
  line?.clear();
  await show(landing, landingLines);
  if (landing.results.some(isLeftOut)) return false;

  const args = ['log', '--oneline', `main..${landing.branch}`];
  await narrate(
    '5. The branch has a checked commit for each piece of work. Your files are as they were.',
    `git ${args.join(' ')}`,
  );
  await show(await git(environment, args), (log) => log.trimEnd().split('\n'));
  return true;
}

/** Shows progress while the tasks run. After Ctrl-C it throws, which ends the tour. */
async function waitFor({ delegation, interrupted }: Tour, ids: string[]): Promise<void> {
  const progress = await openProgress();
  await waitWithProgress(delegation, ids, { interrupted, progress });
  interrupted.throwIfAborted();
}

function narrate(text: string, ...commands: string[]): Promise<void> {
  return show(text, (_, screen) => [
    '',
    ...paragraph(text, '', screen).map((line) => screen.paint('bold', line)),
    '',
    ...commands.map((command) => screen.paint('cyan', `$ ${command}`)),
  ]);
}

/** Under `--json` the steps print nothing, because stdout is for one document. */
async function show<Value>(value: Value, view: View<Value>): Promise<void> {
  if (!wantsJson) await print(value, view);
}
