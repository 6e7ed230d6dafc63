import { freemem, totalmem } from 'node:os';
import { parseDuration } from '../core/duration.ts';
import type { Environment } from '../core/settings.ts';
import { readUserSettings } from './settings-file.ts';

const DEFAULT_RETENTION = { age: '30d', size: 1024 ** 3 };
const BYTES_PER_AGENT_PROCESS = 400 * 1024 ** 2;

/** Reads the settings that apply to the whole machine, and therefore come only from `config.yaml`. */
export async function readMachineSettings({ home }: { home: string; env?: Environment }): Promise<{
  retention: { maxAgeMs: number; maxBytes: number };
}> {
  const { age, size } = { ...DEFAULT_RETENTION, ...(await readUserSettings(home)).retention };
  return { retention: { maxAgeMs: parseDuration(age, 'retention.age'), maxBytes: size } };
}

export function defaultMaxProcesses(): number {
  // macOS counts its file cache as used, so its free memory is always near zero.
  const available = process.platform === 'darwin' ? totalmem() / 2 : freemem();
  const allowed = process.constrainedMemory() || available;
  return Math.max(3, Math.floor(Math.min(available, allowed) / BYTES_PER_AGENT_PROCESS));
}
