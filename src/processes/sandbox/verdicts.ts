// Remembers the self-test's results, so that a task's start only reads a small file. The file is in errand's home,
// which no confined task can see.
import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { release } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { makeFolders, realPath } from '../folders.ts';
import { findProgram } from '../programs.ts';
import type { StepResult, TestPrograms } from './self-test.ts';
import type { Sandbox } from './types.ts';

interface Verdict {
  /** Everything that the results depend on. */
  conditions: string;
  /** In epoch milliseconds. */
  at: number;
  steps: StepResult[];
}

const FILE_NAME = 'sandbox-self-test.json';
/** Several installations of errand or Node may share one home. */
const MOST_VERDICTS = 8;
/** Only a pass lasts. Anything else may have had a cause that is gone by now. */
const RETEST_AFTER_MS = 10 * 60_000;
const SYSTEM_PATH = '/usr/bin:/bin:/run/current-system/sw/bin';
/** On macOS, /usr/bin/git opens a dialog that offers to install the developer tools, unless one of these is there. */
const MAC_DEVELOPER_TOOLS = ['/Library/Developer/CommandLineTools/usr/bin/git', '/Applications/Xcode.app'];
const KERNEL_FILES = [
  'kernel/random/boot_id',
  'kernel/apparmor_restrict_unprivileged_userns',
  'user/max_user_namespaces',
].map((name) => join('/proc/sys', name));

const running = new Map<string, Promise<Verdict>>();
/** This process's own verdicts, for when the home cannot be written. */
const own = new Map<string, Verdict>();

/** The results that are remembered for this sandbox on this machine as it is, or else those of a new test. */
export async function selfTestResults(
  sandbox: Sandbox,
  home: string | undefined,
  retest = false,
): Promise<StepResult[]> {
  const programs = testPrograms();
  const conditions = conditionsOf(sandbox, programs);
  const key = `${home}\n${conditions}`;
  const known = [...storedVerdicts(home), own.get(key)].find((each) => each?.conditions === conditions && holds(each));
  if (known && !retest) return known.steps;

  async function test(): Promise<Verdict> {
    const { runSelfTest } = await import('./self-test.ts');
    const steps = await runSelfTest(sandbox, programs);
    const verdict = { conditions, at: Date.now(), steps };
    own.set(key, verdict);
    if (home !== undefined) store(verdict, home);
    return verdict;
  }
  const verdict = running.get(key) ?? test().finally(() => running.delete(key));
  running.set(key, verdict);
  return (await verdict).steps;
}

/** Only a sandbox that starts is tested, so any verdict shows that it has started on this machine as it is. */
export function hasStartedBefore(sandbox: Sandbox, home: string | undefined): boolean {
  const conditions = conditionsOf(sandbox, testPrograms());
  return storedVerdicts(home).some((verdict) => verdict.conditions === conditions);
}

function holds(verdict: Verdict): boolean {
  const age = Date.now() - verdict.at;
  return isPass(verdict) || (age >= 0 && age < RETEST_AFTER_MS);
}

function isPass({ steps }: Verdict): boolean {
  return steps.every(({ state }) => state === 'passed' || state === 'skipped');
}

/** The user's PATH is not used, because a task may be able to write some of its folders. */
function testPrograms(): TestPrograms {
  const find = (name: string) => findProgram(name, { env: { PATH: SYSTEM_PATH }, cwd: '/' });
  const hasRealGit = process.platform !== 'darwin' || MAC_DEVELOPER_TOOLS.some(existsSync);
  const cli = fileURLToPath(new URL('cli.js', import.meta.url));
  return {
    path: SYSTEM_PATH,
    shells: ['/bin/sh', ...['bash', 'zsh'].flatMap((name) => find(name) ?? [])],
    git: hasRealGit ? find('git') : undefined,
    cli: existsSync(cli) ? cli : undefined,
  };
}

function conditionsOf({ program }: Sandbox, { shells, git, cli }: TestPrograms): string {
  const files = [program, process.execPath, ...shells, git, cli].map((path = '') => {
    const real = path && realPath(path);
    const stats = real ? statSync(real, { throwIfNoEntry: false }) : undefined;
    return [real, stats?.size, stats?.mtimeMs, stats?.mode];
  });
  return [release(), process.getuid?.(), ...KERNEL_FILES.map((file) => textOf(file).trim()), ...files].join(' ');
}

/** A file that is missing or damaged holds no verdicts. */
function storedVerdicts(home: string | undefined): Verdict[] {
  if (home === undefined) return [];
  try {
    const verdicts: Verdict[] = JSON.parse(textOf(join(home, FILE_NAME)));
    return verdicts.filter(({ steps }) => steps.length > 0 && steps.every(({ name, state }) => name && state));
  } catch {
    return [];
  }
}

function store(verdict: Verdict, home: string): void {
  const others = storedVerdicts(home).filter(({ conditions }) => conditions !== verdict.conditions);
  const file = join(home, FILE_NAME);
  try {
    makeFolders(home, 0o700);
    writeFileSync(`${file}.${process.pid}`, JSON.stringify([verdict, ...others].slice(0, MOST_VERDICTS)), {
      mode: 0o600,
    });
    renameSync(`${file}.${process.pid}`, file);
  } catch {
    // The next process runs the test again.
  }
}

function textOf(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}
