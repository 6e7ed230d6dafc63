// Everything that other folders do with worktrees. It is slow to load, so most of them import it on first use.

export {
  diffWorktree,
  discardWorktree,
  keepIfChanged,
  keepIfChanged as settleWorktree,
  removeUnfinished,
} from './actions.ts';
export { repositoryAround, requireRepository, snapshotCheckout } from './base.ts';
export { isCopiedFromCheckout, isCopiedFromCheckout as isSupplied } from './changes.ts';
export { checkoutMoveWarnings, checkoutMoveWarnings as checkoutMoves } from './checkout-moves.ts';
export {
  describeWorktree,
  explainCheckFailure,
  explainCheckFailure as explainFailure,
  relocateCheck,
  relocateCheck as checkIn,
  staleExtensionWarnings,
  staleExtensionWarnings as staleExtensions,
  watchImports,
} from './checks.ts';
export { mergeWorktree, withMergeLock, withMergeLock as whileSettled } from './merge/index.ts';
export { commitSetup, commitSetup as markStart, createWorktree } from './prepare/create.ts';
export { copyDependencies, copyDependencies as supplyWorktree } from './prepare/dependencies.ts';
export type { Snapshot } from './records.ts';
export { exportChanges, exportChanges as shipWork, importChanges, importChanges as receiveWork } from './transfer.ts';
