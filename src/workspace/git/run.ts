import { spawn } from 'node:child_process';
import { codeOf, ErrandError } from '../../core/errors.ts';
import type { Environment } from '../../core/settings.ts';

export interface RunOptions {
  input?: Buffer | string;
  /** Exit codes besides 0 that are an answer, not a failure. */
  allow?: number[];
}

export interface GitOutput {
  code: number;
  stdout: Buffer;
}

/** A named pipe in place of a file that git reads would otherwise hold it for ever. */
const TIME_LIMIT_MS = 10 * 60_000;

/** Runs git with exactly this environment. `openGit` is the safe way to it. */
export function runGit(
  args: string[],
  { cwd, env, signal: stop, input, allow = [] }: RunOptions & { cwd: string; env: Environment; signal?: AbortSignal },
): Promise<GitOutput> {
  return new Promise((resolve, reject) => {
    stop?.throwIfAborted();
    const child = spawn('git', args, { cwd, env, signal: stop });
    const limit = setTimeout(() => child.kill('SIGKILL'), TIME_LIMIT_MS);
    const stdout: Buffer[] = [];
    const stderr: Buffer[] = [];
    const fail = (reason: string) => reject(new ErrandError('git_failed', `git ${args[0]} failed: ${reason}`));

    child.on('error', (error) => {
      // A git that was stopped may write until it has exited, so its exit is awaited.
      if (stop?.aborted && child.pid !== undefined) return;
      clearTimeout(limit);
      fail(codeOf(error) === 'ENOENT' ? `git is not on the PATH, or ${cwd} is gone` : error.message);
    });
    child.on('spawn', () => {
      child.stdout.on('data', (chunk: Buffer) => stdout.push(chunk));
      child.stderr.on('data', (chunk: Buffer) => stderr.push(chunk));
      // A git that stops reading says why through its exit code.
      child.stdin.on('error', () => {}).end(input);
    });
    child.on('close', (code, signal) => {
      clearTimeout(limit);
      if (code !== null && (code === 0 || allow.includes(code))) resolve({ code, stdout: Buffer.concat(stdout) });
      else fail(Buffer.concat(stderr).toString().trim() || `it ended with ${signal ?? code}`);
    });
  });
}
