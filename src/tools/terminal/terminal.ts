import { defineTool } from '../define.ts';
import { NO_TIMEOUT_MS } from '../timers.ts';
import type { TerminalSession } from './session.ts';

export const terminalTool = defineTool({
  name: 'terminal',
  description:
    'Run a shell command and get its output. It starts in your folder; cd and export last between calls. ' +
    'There is no keyboard input. Start a server in the background, with &.',
  effect: 'any',
  repeatable: false,
  parameters: {
    command: { type: 'string', description: 'The command', required: true, aliases: ['cmd', 'script', 'code'] },
    timeout: { type: 'number', description: 'Seconds after which to end it', aliases: ['timeout_seconds'] },
  },
  async run({ command, timeout = 0 }, session: TerminalSession, call) {
    if (command.includes('\0')) throw new Error('A command cannot contain a NUL character.');
    return session.run(command, timeout > 0 ? Math.min(timeout * 1000, NO_TIMEOUT_MS) : undefined, call);
  },
});
