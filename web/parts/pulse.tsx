import {
  Circle,
  CircleCheck,
  CircleDashed,
  CircleDot,
  CircleEllipsis,
  CircleQuestionMark,
  CircleStop,
  CircleX,
  ClockAlert,
  type LucideIcon,
  TimerOff,
  TriangleAlert,
} from 'lucide-react';
import type { Pulse } from '../model/pulse.ts';
import { capitalized } from '../model/words.ts';

type State = Pulse | 'idle';

/** Each state has a shape of its own, so none is told by colour alone. */
const ICONS: Record<State, LucideIcon> = {
  idle: Circle,
  queued: CircleDashed,
  working: CircleDot,
  waiting: CircleEllipsis,
  quiet: ClockAlert,
  stuck: TriangleAlert,
  completed: CircleCheck,
  blocked: CircleQuestionMark,
  timeout: TimerOff,
  interrupted: CircleStop,
  failed: CircleX,
};

export function PulseIcon({ pulse }: { pulse: State }) {
  const Icon = ICONS[pulse];
  return <Icon className="pulse" data-pulse={pulse} />;
}

export function PulseWord({ pulse }: { pulse: State }) {
  return (
    <span className="pulse" data-pulse={pulse}>
      {capitalized(pulse)}
    </span>
  );
}
