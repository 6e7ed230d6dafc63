import { describe } from 'vitest';
import { accessCases } from './access.ts';
import { controlCases } from './control.ts';
import { livenessCases } from './liveness.ts';
import { outcomeCases } from './outcomes.ts';

/** What every agent must do, through the built CLI. `bench.ts` says what a subject is. */
export function describeBehaviour(subjects) {
  for (const cases of [livenessCases, controlCases, outcomeCases, accessCases]) {
    for (const [label, subject] of Object.entries(subjects)) describe.concurrent(label, () => cases(subject));
  }
}
