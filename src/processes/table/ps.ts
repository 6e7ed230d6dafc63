import { spawnSync } from 'node:child_process';
import type { ProcessEntry, ProcessTable } from './types.ts';

// macOS prints no session ids. A session's first process also leads a process group, which stands in for it.
const COLUMNS = ['pid', 'ppid', 'pgid', 'stat', 'time', 'lstart'].flatMap((column) => ['-o', `${column}=`]);

let bootId: string | undefined;

/** macOS. The options of `ps` are in the BSD style, which Linux understands too, so that this is tested there. */
export const psTable: ProcessTable = {
  bootId() {
    bootId ??= run('/usr/sbin/sysctl', ['-n', 'kern.bootsessionuuid']).trim();
    return bootId;
  },
  read: (pid) => readEntries(['-p', String(pid)])[0],
  list: () => readEntries(['ax']),
  variableReader(name) {
    // The environment follows the arguments on the same line, so the last match is the variable.
    const pattern = new RegExp(`^ *(\\d+) .* ${name}=(\\S*)`, 'gm');
    const lines = run('/bin/ps', ['axeww', '-o', 'pid=', '-o', 'command=']);
    const values = new Map([...lines.matchAll(pattern)].map(([, pid, value]) => [Number(pid), value]));
    return (pid) => values.get(pid);
  },
  lockLimit: () => undefined,
  openFile: () => undefined,
};

function readEntries(selection: string[]): ProcessEntry[] {
  return run('/bin/ps', [...selection, ...COLUMNS])
    .split('\n')
    .filter(Boolean)
    .map((line) => {
      const [pid, parent, group, state = '', time = '', ...start] = line.trim().split(/\s+/);
      const startedAt = Date.parse(`${start.join(' ')} UTC`);
      return {
        pid: Number(pid),
        parent: Number(parent),
        session: Number(group),
        startTime: String(startedAt / 1000),
        startedAt,
        zombie: state.startsWith('Z'),
        cpuMs: parseCpuTime(time),
        reapedCpuMs: 0,
      };
    });
}

/** `[[days-]hours:]minutes:seconds[.hundredths]` */
function parseCpuTime(time: string): number {
  const [seconds = 0, minutes = 0, hours = 0, days = 0] = time.split(/[-:]/).map(Number).reverse();
  return Math.round((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000);
}

/** The exit code is ignored, since `ps` fails when no process matches. */
function run(program: string, args: string[]): string {
  const { stdout, error } = spawnSync(program, args, {
    env: { LC_ALL: 'C', TZ: 'UTC' },
    encoding: 'latin1',
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  if (error) throw error;
  return stdout;
}
