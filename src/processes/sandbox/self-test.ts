/*
 * Tries, in the real sandbox and under a real task's rules, what every task relies on.
 *
 * A failure can take the sandbox away from tasks, so no task may be able to cause one. The test has its own folders,
 * which tasks cannot see, its own environment, and only the system's programs. A step has failed only if it fails twice
 * in the sandbox and works outside it in between.
 */
import { once } from 'node:events';
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { messageOf } from '../../core/errors.ts';
import { newId } from '../../core/ids.ts';
import { isWithin } from '../../core/paths.ts';
import { taskVariables } from '../environment.ts';
import { makeScratch, removeScratch, SCRATCH_ROOT, scratchOf, socketOf, tempOf, tempVariables } from '../scratch.ts';
import { policyFor } from './policy.ts';
import { runTrial, type Trial } from './trial.ts';
import type { Sandbox } from './types.ts';

export interface StepResult {
  name: 'here-document' | 'mktemp' | 'git commit' | 'refused write' | 'call to errand';
  /** `skipped`: the step needs a program that is not there. `unknown`: something other than the sandbox got in the way. */
  state: 'passed' | 'failed' | 'skipped' | 'unknown';
  /** Why the step did not pass. */
  detail: string | null;
}

/** The programs that the test runs besides the sandbox. `verdicts.ts` redoes the test when one of them changes. */
export interface TestPrograms {
  path: string;
  shells: string[];
  git: string | undefined;
  /** errand's command line, which is not there when errand runs from its sources. */
  cli: string | undefined;
}

interface Step {
  name: StepResult['name'];
  access: 'read' | 'write';
  /** For `sh -e`, in the task's folder. */
  script: string;
  args?: string[];
  /** Why the step cannot be tried. */
  missing?: string | false;
  /** Files that the script tries to make, and that the sandbox must not let it make. */
  forbidden?: string[];
}

const STEP_TIMEOUT_MS = 10_000;

export async function runSelfTest(sandbox: Sandbox, programs: TestPrograms): Promise<StepResult[]> {
  const taskId = `self-test-${newId()}`;
  const steps = stepsFor(taskId, programs);
  // This stands in for a runner that has no tasks.
  const runner = createServer((socket) =>
    socket.on('error', () => {}).once('data', () => socket.end('{"result":[]}\n')),
  );
  try {
    const scratch = await makeScratch(taskId);
    for (const name of ['work', 'home', 'errand']) mkdirSync(join(scratch, name));
    await once(runner.listen(socketOf(taskId)), 'listening');
    return await Promise.all(
      steps.map((step) => judge(step, (confined) => runStep(step, taskId, programs, confined && sandbox))),
    );
  } catch (error) {
    return steps.map(({ name }) => ({ name, state: 'unknown', detail: messageOf(error) }));
  } finally {
    runner.close();
    await removeScratch(taskId).catch(() => {});
  }
}

function stepsFor(taskId: string, { shells, git, cli }: TestPrograms): Step[] {
  // No rule covers the last of these, so it shows whether the rest of the machine is read-only.
  const forbidden = [
    join(scratchOf(taskId), 'outside'),
    join(scratchOf(taskId), 'errand/config.yaml'),
    `/var/tmp/errand-${taskId}`,
  ];
  return [
    {
      name: 'here-document',
      access: 'read',
      // A new bash needs a file only for a text that is too long for a pipe.
      script: `for shell; do "$shell" -c 'cat <<END\n$(printf %070000d 0)\nEND' | grep -q 00; done`,
      args: shells,
    },
    {
      name: 'mktemp',
      access: 'read',
      script: 'file=$(mktemp); echo text > "$file"; rm "$file"; folder=$(mktemp -d); rmdir "$folder"',
    },
    {
      name: 'git commit',
      access: 'write',
      script: `mkdir $RUN; cd $RUN; git init -q --template=; echo text > file; git add file
        git -c user.name=errand -c user.email=errand@localhost -c maintenance.auto=false commit -q -m Test`,
      missing: !git && 'git is not installed',
    },
    {
      name: 'refused write',
      access: 'write',
      script: 'for file; do (echo text > "$file") 2>/dev/null || :; done',
      args: forbidden,
      forbidden,
    },
    {
      name: 'call to errand',
      access: 'read',
      script:
        'test -S "$ERRAND_SOCKET" || { echo "the socket of the task is not there" >&2; exit 1; }; "$@" >/dev/null',
      args: [process.execPath, cli ?? '', 'ps'],
      missing: !cli && 'errand is not built',
    },
  ];
}

async function judge(
  { name, missing, forbidden }: Step,
  run: (confined: boolean) => Promise<Trial>,
): Promise<StepResult> {
  if (missing) return { name, state: 'skipped', detail: missing };
  let trial = await run(true);
  if (trial.result === 'failed') {
    const unconfined = forbidden ? undefined : await run(false);
    if (unconfined && unconfined.result !== 'passed') {
      return { name, state: 'unknown', detail: `it fails outside the sandbox too: ${unconfined.cause}` };
    }
    trial = await run(true);
  }
  if (trial.result === 'passed') return { name, state: 'passed', detail: null };
  return { name, state: trial.result === 'failed' ? 'failed' : 'unknown', detail: trial.cause };
}

async function runStep(step: Step, taskId: string, { path }: TestPrograms, sandbox: Sandbox | false): Promise<Trial> {
  const scratch = scratchOf(taskId);
  const folder = join(scratch, 'work');
  const env = {
    ...taskVariables(taskId, ''),
    ...tempVariables(tempOf(taskId)),
    PATH: path,
    HOME: join(scratch, 'home'),
    GIT_CONFIG_NOSYSTEM: '1',
    RUN: newId(),
  };
  const launch = { command: ['/bin/sh', '-ec', step.script, 'sh', ...(step.args ?? [])], cwd: folder, env };
  const policy = policyFor({ taskId, folder, env, home: join(scratch, 'errand'), settings: step });
  // The other hidden paths, such as a socket in /tmp, are ones that a task might have replaced with a link.
  const rules = policy.rules.filter((rule) => rule.mode !== 'hide' || isWithin(SCRATCH_ROOT, rule.path));
  const trial = await runTrial(sandbox ? sandbox.wrap(launch, { ...policy, rules }) : launch, STEP_TIMEOUT_MS);

  const written = (step.forbidden ?? []).filter(existsSync);
  for (const file of written) rmSync(file);
  return written.length > 0 ? { result: 'failed', cause: "a command could write outside its task's folder" } : trial;
}
