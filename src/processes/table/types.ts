export interface ProcessEntry {
  pid: number;
  parent: number;
  /** The pid of the process that started its session. */
  session: number;
  /** Exact and fixed, but only good for comparing with another `startTime`. */
  startTime: string;
  /** Epoch milliseconds, to within a second. */
  startedAt: number;
  /** It has exited, and only waits for its parent to notice. */
  zombie: boolean;
  cpuMs: number;
  /** What the children that it has waited for used. Only Linux tells. */
  reapedCpuMs: number;
}

/** All that errand needs to know from the operating system about processes. */
export interface ProcessTable {
  bootId(): string;
  read(pid: number): ProcessEntry | undefined;
  list(): ProcessEntry[];
  /** Reads one variable from the environments that processes started with. The reader is good for one scan. */
  variableReader(name: string): (pid: number) => string | undefined;
  /** What a file descriptor of the process is open on, where the system tells. */
  openFile(pid: number, descriptor: number): string | undefined;
  /** The process's limit on file locks, where the system tells. */
  lockLimit(pid: number): { soft: string; hard: string } | undefined;
}
