import type { AgentEvent } from '../../core/events.ts';
import { LOOP_LIMIT, LoopDetector } from '../../core/looping.ts';
import type { Ending } from '../../core/outcome.ts';
import { loopWarning } from '../../core/prompts.ts';

interface Reactions {
  /** `text` is for the agent, `warning` for the outcome. */
  warn(text: string, warning: string): void;
  end(ending: Ending): void;
  stepFinished(): void;
}

/** Pairs each tool call with its result, and reacts when they keep repeating. */
export function watchForLoops({ warn, end, stepFinished }: Reactions): (event: AgentEvent) => void {
  const detector = new LoopDetector();
  const open = new Map<string, { name: string; call: string }>();
  return (event) => {
    if (event.type === 'tool_start')
      open.set(event.id, { name: event.name, call: event.name + JSON.stringify(event.input) });
    if (event.type !== 'tool_end') return;
    const started = open.get(event.id);
    if (!started) return;
    open.delete(event.id);
    stepFinished();
    const { name, call } = started;
    const verdict = detector.see(call, event.output);
    if (verdict === 'warn')
      warn(loopWarning(name), `it was warned for repeating one ${name} call with the same result`);
    if (verdict === 'end')
      end({ reason: 'looping', error: `it made the same ${name} call ${LOOP_LIMIT} times, with the same result` });
  };
}
