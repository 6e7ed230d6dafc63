import type { DriverContext, TurnEnd } from '../../core/driver.ts';
import type { AgentProcess, Exit } from '../shared/agent-process.ts';
import { BoundedText } from '../shared/bounded-text.ts';
import { LINE_TOO_LONG, MAX_LINE_LENGTH } from '../shared/lines.ts';

/** What a shell exits with when it cannot find or run a program. */
const CANNOT_RUN = [126, 127];
const USAGE = /^\s*usage:|\b(unknown|unrecognized|invalid|unexpected) (option|argument|flag)/im;

/** Reports every write as progress, and takes stdout for the answer if the program exits with 0. */
export function readAnswer(program: AgentProcess, { agent, emit }: DriverContext): Promise<TurnEnd> {
  const { stdout, stderr } = program.child;
  const answer = new BoundedText();
  let lineLength = 0;

  return new Promise((resolve) => {
    const onStderr = () => emit({ type: 'working', what: 'output on stderr' });
    const onStdout = (text: string) => {
      emit(answer.overflowing ? { type: 'working', what: 'output on stdout' } : { type: 'text', text });
      answer.add(text);
      const newline = text.lastIndexOf('\n');
      lineLength = newline < 0 ? lineLength + text.length : text.length - newline - 1;
      if (lineLength <= MAX_LINE_LENGTH) return;
      stdout.pause();
      end({ type: 'failure', reason: 'agent_died', error: `${agent.name} ${LINE_TOO_LONG}.` });
    };
    const end = (result: TurnEnd) => {
      stdout.off('data', onStdout);
      stderr.off('data', onStderr);
      resolve(result);
    };

    stdout.on('data', onStdout);
    stderr.on('data', onStderr);
    void program.exited.then((exit) => {
      if (lineLength > MAX_LINE_LENGTH) return;
      const text = answer.toString().trimEnd();
      if (exit.code !== 0) {
        const reason = neverStarted(exit, program.stderr || text) ? 'launch_error' : 'agent_died';
        return end({ type: 'failure', reason, error: `${agent.name} ${program.describe(exit)}` });
      }
      emit({ type: 'message_end' });
      end({ type: 'answer', text });
    });
  });
}

function neverStarted({ code }: Exit, said: string): boolean {
  return code !== null && (CANNOT_RUN.includes(code) || USAGE.test(said.slice(0, 2000)));
}
