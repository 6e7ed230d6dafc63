// Reads the machine's processes: from /proc on Linux, and from `ps` on macOS.

import { spawnSync } from 'node:child_process';
import { closeSync, openSync, readdirSync, readFileSync, readlinkSync, readSync } from 'node:fs';
import { uptime } from 'node:os';
import { codeOf } from '../core/errors.ts';

export interface ProcessEntry {
  pid: number;
  parent: number;
  /** The pid of the process that started this process's session. */
  session: number;
  /** An exact value that never changes. Its unit depends on the system, so only compare it with another `startTime`. */
  startTime: string;
  /** Epoch milliseconds, to within a second. */
  startedAt: number;
  /** The process has exited, but its parent has not collected the exit status yet. */
  zombie: boolean;
  /** The process has a terminal, and is the job that gets what is typed there. */
  foreground: boolean;
  cpuMs: number;
  /** The CPU time of the exited children that this process has waited for. It is 0 except on Linux. */
  reapedCpuMs: number;
}

/** All that errand needs to know from the operating system about processes. */
export interface ProcessTable {
  bootId(): string;
  read(pid: number): ProcessEntry | undefined;
  list(): ProcessEntry[];
  /** Reads one variable from the environments that processes started with. Make a new reader for each scan. */
  variableReader(name: string): (pid: number) => string | undefined;
  /** The path that a file descriptor of the process has open. It is undefined except on Linux. */
  openFile(pid: number, descriptor: number): string | undefined;
  /** The process's limit on file locks. It is undefined except on Linux. */
  lockLimit(pid: number): { soft: string; hard: string } | undefined;
}

/** /proc counts in hundredths of a second, whatever the kernel's own tick is. */
const TICK_MS = 10;
const GONE_OR_PRIVATE = new Set<string | undefined>(['ENOENT', 'ESRCH', 'EACCES', 'EPERM']);

/** macOS prints no session ids. A session's first process also leads a process group, so the group's id is used. */
const PS_COLUMNS = ['pid', 'ppid', 'pgid', 'stat', 'time', 'lstart'].flatMap((column) => ['-o', `${column}=`]);

const statBuffer = Buffer.allocUnsafe(2048);
let bootId: string | undefined;

/** The table for Linux. It reads synchronously, because /proc is in memory and the thread pool would cost more. */
export const procTable: ProcessTable = {
  bootId() {
    bootId ??= readFileSync('/proc/sys/kernel/random/boot_id', 'latin1').trim();
    return bootId;
  },
  read: (pid) => readProcEntry(pid, bootedAt()),
  list() {
    const booted = bootedAt();
    return readdirSync('/proc')
      .map(Number)
      .filter(Number.isInteger)
      .flatMap((pid) => readProcEntry(pid, booted) ?? []);
  },
  variableReader: (name) => (pid) =>
    ifVisible(() => readFileSync(`/proc/${pid}/environ`, 'latin1'))
      ?.split('\0')
      .find((variable) => variable.startsWith(`${name}=`))
      ?.slice(name.length + 1),
  openFile: (pid, descriptor) => ifVisible(() => readlinkSync(`/proc/${pid}/fd/${descriptor}`)),
  lockLimit(pid) {
    const limits = ifVisible(() => readFileSync(`/proc/${pid}/limits`, 'latin1')) ?? '';
    const [, soft, hard] = /^Max file locks +(\S+) +(\S+)/m.exec(limits) ?? [];
    return soft && hard ? { soft, hard } : undefined;
  },
};

/**
 * The table for macOS. It uses BSD-style options, which Linux's `ps` also accepts, so that it can be tested on
 * Linux.
 */
export const psTable: ProcessTable = {
  bootId() {
    bootId ??= outputOf('/usr/sbin/sysctl', ['-n', 'kern.bootsessionuuid']).trim();
    return bootId;
  },
  read: (pid) => readPsEntries(['-p', String(pid)])[0],
  list: () => readPsEntries(['ax']),
  variableReader(name) {
    // The environment follows the arguments on the same line, so the last match is the variable.
    const pattern = new RegExp(`^ *(\\d+) .* ${name}=(\\S*)`, 'gm');
    const lines = outputOf('/bin/ps', ['axeww', '-o', 'pid=', '-o', 'command=']);
    const values = new Map([...lines.matchAll(pattern)].map(([, pid, value]) => [Number(pid), value]));
    return (pid) => values.get(pid);
  },
  lockLimit: () => undefined,
  openFile: () => undefined,
};

export const processTable: ProcessTable = process.platform === 'linux' ? procTable : psTable;

function readProcEntry(pid: number, booted: number): ProcessEntry | undefined {
  const stat = ifVisible(() => readStat(pid));
  if (!stat) return undefined;
  // The second field is the program's name, which may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  // The fields are numbered as in the manual page proc_pid_stat(5).
  const field = (position: number) => Number(fields[position - 3]);
  return {
    pid,
    parent: field(4),
    session: field(6),
    startTime: String(field(22)),
    startedAt: booted + field(22) * TICK_MS,
    // A process whose first thread has exited shows as a zombie while its other threads run on.
    zombie: (fields[0] === 'Z' || fields[0] === 'X') && field(20) <= 1,
    foreground: field(8) === field(5),
    cpuMs: (field(14) + field(15)) * TICK_MS,
    reapedCpuMs: (field(16) + field(17)) * TICK_MS,
  };
}

function readStat(pid: number): string {
  const file = openSync(`/proc/${pid}/stat`, 'r');
  try {
    return statBuffer.toString('latin1', 0, readSync(file, statBuffer));
  } finally {
    closeSync(file);
  }
}

function bootedAt(): number {
  return Date.now() - uptime() * 1000;
}

/**
 * Undefined if the process is gone or belongs to another user. Any other failure, such as running out of file
 * descriptors, is thrown, so that it is not mistaken for the process's death.
 */
function ifVisible<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (GONE_OR_PRIVATE.has(codeOf(error))) return undefined;
    throw error;
  }
}

function readPsEntries(selection: string[]): ProcessEntry[] {
  return outputOf('/bin/ps', [...selection, ...PS_COLUMNS])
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
        foreground: state.includes('+'),
        cpuMs: parseCpuTime(time),
        reapedCpuMs: 0,
      };
    });
}

/** Turns `[[days-]hours:]minutes:seconds[.hundredths]` into milliseconds. */
function parseCpuTime(time: string): number {
  const [seconds = 0, minutes = 0, hours = 0, days = 0] = time.split(/[-:]/).map(Number).reverse();
  return Math.round((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000);
}

/**
 * The exit code is ignored, since `ps` fails when no process matches. A `ps` that was killed is an error, or its
 * silence would be taken for the death of the processes that it was asked about.
 */
function outputOf(program: string, args: string[]): string {
  const { stdout, error, signal } = spawnSync(program, args, {
    env: { LC_ALL: 'C', TZ: 'UTC' },
    encoding: 'latin1',
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  if (error) throw error;
  if (signal) throw new Error(`${program} was ended by ${signal}.`);
  return stdout;
}
