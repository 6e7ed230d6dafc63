import { isRecord } from '../../core/json.ts';

/** The arguments of the programs' shell tools that change neither what a command does nor where. */
const INCIDENTAL = ['description', 'timeout'];

/**
 * Writes a call for the person who must approve it, with nothing left out. A plain command is its own text. Any other
 * call is the tool's name and then each argument, whose further lines are indented so that none can pass for another.
 */
export function wholeCall(tool: string, input: unknown, isShell: boolean): string {
  if (!isRecord(input)) return `${tool} ${JSON.stringify(input ?? {})}`;
  const fields = Object.entries(input).filter(([name]) => !(isShell && INCIDENTAL.includes(name)));
  if (isShell && fields.length === 1 && typeof input.command === 'string') return input.command;
  const lines = fields.map(([name, value]) => {
    const text = typeof value === 'string' ? value : JSON.stringify(value, null, 2);
    const label = /^[\w-]+$/.test(name) ? name : JSON.stringify(name);
    return text.includes('\n') ? `${label}:\n${text}`.replaceAll('\n', '\n  ') : `${label}: ${text}`;
  });
  return [tool, ...lines].join('\n');
}
