// Everything that other folders need in order to land work. It is slow to load, so they import it on first use.

export { LandingBranch } from './branch.ts';
export type { LandingCheck } from './checks.ts';
export { Committer } from './commits.ts';
export { type Attempt, type Candidate, MergeQueue, type Obstacle, plainResult } from './queue.ts';
