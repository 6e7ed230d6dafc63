// Uses every command as a script would, and notes the exit codes and the fields that `--json` prints.
import { setTimeout as sleep } from 'node:timers/promises';
import { gate } from '../../support/gate.ts';
import { add, type Surface } from './compare.ts';
import { addSample } from './schemas.ts';

const WRITE = { tool: 'write_file', args: { path: 'notes.txt', content: 'by the agent\n' } };
const ANSWER = '{"done": true}';
/** With these flags an outcome has its optional fields too. */
const CHECKED = ['--worktree', '--verify', 'true', '--output-schema', '{"type": "object"}'];

/** The model's part in `readOutput`. */
export function outputScript() {
  return {
    Write: [WRITE, ANSWER],
    Lead: [{ tool: 'delegate_task', args: { goal: 'Answer' } }, WRITE, ANSWER],
    Answer: ['Done.'],
    Choose: ['QUESTION: Which one?', WRITE, ANSWER],
    Sleep: [{ shell: 'sleep 600' }, 'Awake.'],
    Interrupt: gate('Too late.'),
  };
}

export async function readOutput(errand, world, script): Promise<Surface> {
  const surface: Surface = {};
  /** Runs a command with `--json`. `situation` says what its exit code is for. */
  async function use(command: string, args: string[] = [], situation = 'it works') {
    const { code, json } = await errand([...command.split(' '), ...args, '--json']);
    // An earlier release does not have every command.
    if (json?.error?.message.startsWith('unknown command')) return json;
    add(surface, `exit code of ${command} when ${situation}`, `is ${code}`);
    addSample(surface, `errand ${command} --json`, json);
    return json;
  }

  world.repository({ 'errand.yaml': 'name: Shop\nverify: "true"\nagents: { Main: { description: Sells } }\n' });
  await use('project add');
  await use('project list');
  const finished = await useFinishedTasks(use);
  await useWorktrees(use, world, finished);
  await useLiveTask(use, errand);

  const { stdout } = await errand(['logs', finished.led, '--descendants', '--json']);
  for (const line of stdout.trim().split('\n')) {
    const entry = JSON.parse(line);
    addSample(surface, `errand logs --json(${entry.type})`, entry);
  }

  const interrupted = errand.start(['delegate', 'Interrupt', '--json']);
  await Promise.race([script.Interrupt.reached, interrupted.done]);
  interrupted.child.kill('SIGINT');
  add(surface, 'exit code of delegate when it gets Ctrl-C', `is ${(await interrupted.done).code}`);

  await use('show', ['ffffffff'], 'it is refused');
  await use('delegate', ['--no-such-flag'], 'the usage is wrong');
  await use('--version');
  await use('--help');
  await use('setup', ['claude', '--dry-run']);
  await use('gc');
  await use('project remove');
  await use('doctor');
  await use('demo');
  return surface;
}

async function useFinishedTasks(use) {
  const idOf = (document) => document.results[0].task_id;
  const written = idOf(await use('delegate', ['Write', '--name', 'writer', ...CHECKED]));
  const led = idOf(await use('run', ['Lead', ...CHECKED]));
  const asked = idOf(await use('ask', ['Shop/Main', 'Write', ...CHECKED]));
  const blocked = idOf(await use('delegate', ['Choose', ...CHECKED], 'a task does not complete'));
  await use('wait', [blocked], 'a task does not complete');
  await use('show', [blocked], 'a task does not complete');
  await use('resume', [blocked, 'The first']);
  await use('show', [blocked], 'a task that did not complete was resumed');
  await use('wait', [written, led]);
  await use('show', [written, led]);
  await use('steer', [written, 'Too late'], 'it is refused');
  await use('ps', ['--all']);
  await use('agents');
  await use('usage', ['--by', 'agent']);
  await use('completion', ['bash']);
  return { written, led, asked };
}

async function useWorktrees(use, world, { written, led, asked }) {
  await use('diff', [written]);
  await use('merge', [written]);
  world.write('notes.txt', 'by the user\n');
  await use('merge', [asked], 'there is a conflict');
  await use('discard', [asked]);
  await use('diff', [led]);
  await use('inbox');
  world.git(['config', 'user.name', 'test']);
  world.git(['config', 'user.email', 'test@example.com']);
  await use('land', [led]);
}

/** Which fields have values depends on how far a task is, so the task is held in one shell command. */
async function useLiveTask(use, errand) {
  const request = ['Sleep', '--id', 'sleeper'];
  const [{ task_id }] = (await errand(['delegate', ...request, '--detach', '--json'])).json.results;
  for (let task; task?.phase !== 'tool'; await sleep(50)) {
    [task] = (await errand(['ps', '--json'])).json.tasks;
    if (!task) throw new Error('The task that should sleep has ended.');
  }
  await use('delegate', [...request, '--detach'], 'the work is detached');
  await use('delegate', [...request, '--wait', '100ms'], 'work is still going');
  await use('wait', [task_id, '--wait', '100ms'], 'work is still going');
  await use('show', [task_id], 'work is still going');
  await use('ps');
  await use('steer', [task_id, 'Wake up']);
  await use('stop', [task_id]);
  await use('show', [task_id], 'a task does not complete');
}
