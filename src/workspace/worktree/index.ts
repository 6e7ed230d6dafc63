export type { Snapshot } from '../../core/worktree.ts';
export { diffWorktree, discardWorktree, mergeWorktree, settleWorktree } from './actions.ts';
export { createWorktree, markStart } from './create.ts';
export { requireRepository, snapshotCheckout } from './snapshot.ts';
export { receiveWork, shipWork } from './transfer.ts';
