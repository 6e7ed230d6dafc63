import { closeSync, openSync, readdirSync, readFileSync, readlinkSync, readSync } from 'node:fs';
import { uptime } from 'node:os';
import { codeOf } from '../../core/errors.ts';
import type { ProcessEntry, ProcessTable } from './types.ts';

/** /proc counts in hundredths of a second, whatever the kernel's own tick is. */
const TICK_MS = 10;
const GONE_OR_PRIVATE = new Set<string | undefined>(['ENOENT', 'ESRCH', 'EACCES', 'EPERM']);

const statBuffer = Buffer.allocUnsafe(2048);
let bootId: string | undefined;

/** Linux. Reads are synchronous: /proc is memory, and a trip to the thread pool costs more than the read. */
export const procTable: ProcessTable = {
  bootId() {
    bootId ??= readFileSync('/proc/sys/kernel/random/boot_id', 'latin1').trim();
    return bootId;
  },
  read: (pid) => readEntry(pid, bootedAt()),
  list() {
    const booted = bootedAt();
    return readdirSync('/proc')
      .map(Number)
      .filter(Number.isInteger)
      .flatMap((pid) => readEntry(pid, booted) ?? []);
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

function readEntry(pid: number, booted: number): ProcessEntry | undefined {
  const stat = ifVisible(() => readStat(pid));
  if (!stat) return undefined;
  // The second field is the program's name, which may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  /** Numbered as in proc_pid_stat(5). */
  const field = (position: number) => Number(fields[position - 3]);
  return {
    pid,
    parent: field(4),
    session: field(6),
    startTime: String(field(22)),
    startedAt: booted + field(22) * TICK_MS,
    // A process whose first thread has exited shows as a zombie while its other threads run on.
    zombie: (fields[0] === 'Z' || fields[0] === 'X') && field(20) <= 1,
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

/** Any other failure, such as running out of file descriptors, must not pass for a process's death. */
function ifVisible<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (GONE_OR_PRIVATE.has(codeOf(error))) return undefined;
    throw error;
  }
}
