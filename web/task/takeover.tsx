// Taking a conversation over happens in a terminal, so the page only shows the command and what came of it.

import { SquareTerminal } from 'lucide-react';
import { isLive } from '../../src/core/outcome.ts';
import { shortId } from '../../src/core/text.ts';
import type { TaskDetail } from '../../src/core/views.ts';
import { Command } from '../parts/command.tsx';
import { Section } from './sections.tsx';

export function TakenOver({ task }: { task: TaskDetail }) {
  if (!task.attach.attached) return null;
  return (
    <p className="verdict" data-display-state="working">
      <SquareTerminal className="display-state" />
      <span>
        <span className="display-state">Taken over</span> Its conversation is open in a terminal, and locked until that
        is closed.
      </span>
    </p>
  );
}

export function TakeOver({ task: { task_id, status, attach } }: { task: TaskDetail }) {
  if (isLive(status) || attach.refusal) return null;
  return (
    <Section title="Take over">
      <p className="hint">Go on with this conversation yourself, in the agent's own interface:</p>
      <Command text={`errand attach ${shortId(task_id)}`} />
    </Section>
  );
}
