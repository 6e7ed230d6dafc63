import { execFileSync, spawn } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { connect } from '../../src/store/sqlite.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const CLI = join(ROOT, 'dist/cli.js');

// Named one by one, so that no coding agent of the machine's is ever on a test's PATH.
const PROGRAMS = `sh bash env git cat cp mv rm ls ln mkdir touch chmod echo printf sleep true false test kill head tail
  wc grep sed awk tr sort seq yes dd tee date dirname basename readlink realpath uname id pwd find xargs mktemp ps
  nohup setsid npm`.split(/\s+/);

/**
 * A machine built from nothing: a scratch HOME, a PATH of ordinary programs, and an empty folder `work`.
 * `programs` are further ones of this machine's to put on the PATH. `through` gives a command that errand is run by.
 */
export function buildWorld({ env: extraEnv = {}, programs = [], through = (_folder) => [], root = newFolder() } = {}) {
  const [home, bin, cwd] = ['home', 'bin', 'work'].map((name) => join(root, name));
  for (const folder of [home, bin, cwd]) mkdirSync(folder, { recursive: true });
  symlinkSync(process.execPath, join(bin, 'node'));
  for (const name of [...PROGRAMS, ...programs]) {
    const found = process.env.PATH.split(delimiter)
      .map((folder) => join(folder, name))
      .find(existsSync);
    if (found) symlinkSync(found, join(bin, name));
  }
  const env = { HOME: home, PATH: bin, LANG: 'C.UTF-8', GIT_CONFIG_NOSYSTEM: '1', ...extraEnv };
  const started = new Set();
  const cleanUps = [];
  const at = (path) => (path.startsWith('/') ? path : join(cwd, path));

  const world = {
    root,
    home,
    bin,
    cwd,
    env,
    errandHome: join(home, '.errand'),
    exists: (path) => existsSync(at(path)),
    read: (path) => readFileSync(at(path), 'utf8'),
    write(path, content, mode) {
      mkdirSync(dirname(at(path)), { recursive: true });
      writeFileSync(at(path), content, { mode });
      return at(path);
    },
    git: (args, folder = cwd) =>
      execFileSync('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], {
        cwd: at(folder),
        env,
        encoding: 'utf8',
        stdio: 'pipe',
      }),
    /** Makes `folder` a git repository with `files` committed. */
    repository(files = {}, folder = cwd) {
      mkdirSync(at(folder), { recursive: true });
      for (const [path, content] of Object.entries(files)) world.write(join(folder, path), content);
      world.git(['init', '-q', '-b', 'main'], folder);
      world.git(['add', '-A'], folder);
      world.git(['commit', '-q', '--allow-empty', '-m', 'Start'], folder);
      return at(folder);
    },
    /** Starts the built CLI. `output` grows as it prints; `done` gives `{ code, signal, stdout, stderr, json }`. */
    start(args, { cwd: folder = cwd, env: more = {}, input = '', cli = CLI, detached = false } = {}) {
      const [program, ...rest] = [...through(at(folder)), process.execPath, cli, ...args];
      const child = spawn(program, rest, { cwd: at(folder), env: { ...env, ...more }, detached });
      started.add(child);
      const output = { stdout: '', stderr: '' };
      for (const name of ['stdout', 'stderr']) {
        child[name].setEncoding('utf8').on('data', (text) => {
          output[name] += text;
        });
      }
      child.stdin.on('error', () => {}).end(input);
      const done = new Promise((resolve) => {
        child.on('close', (code, signal) => resolve({ code, signal, ...output, json: parsed(output.stdout) }));
      });
      return { child, output, done };
    },
    errand: (args, options) => world.start(args, options).done,
    onDestroy: (cleanUp) => void cleanUps.push(cleanUp),
    /** Ends what still runs here and removes the folders. */
    async destroy() {
      for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
      for (const child of started) child.kill('SIGKILL');
      await stopLiveTasks(world);
      // A process that is about to exit may still add a file. A retry of `rmSync` would not look for new files.
      await rm(root, { recursive: true, force: true, maxRetries: 10 });
    },
  };
  return world;
}

export function newFolder() {
  return realpathSync(mkdtempSync(join(tmpdir(), 'errand-test-')));
}

async function stopLiveTasks(world) {
  if (!mayHaveLiveTasks(join(world.errandHome, 'store.db'))) return;
  const { json } = await world.errand(['stop', '--all', '--json'], { cwd: world.root });
  if (json?.task_ids?.length) await world.errand(['wait', ...json.task_ids, '--wait', '20s'], { cwd: world.root });
}

/** Far cheaper than starting the CLI, which most tests would do for nothing. */
function mayHaveLiveTasks(store) {
  if (!existsSync(store)) return false;
  let database;
  try {
    database = connect(store, { readOnly: true });
    return database.prepare('SELECT 1 FROM tasks WHERE ended_at IS NULL').get() !== undefined;
  } catch {
    return true;
  } finally {
    database?.close();
  }
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
