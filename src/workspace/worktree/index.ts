// Everything that other folders do with worktrees. It is slow to load, so most of them import it on first use.

export {
  discardWorktree,
  keepIfChanged,
  removeUnfinished,
} from './actions.ts';
export { repositoryAround, requireRepository, snapshotCheckout } from './base.ts';
export { isCopiedFromCheckout } from './changes.ts';
export { checkoutMoveWarnings } from './checkout-moves.ts';
export {
  describeWorktree,
  explainCheckFailure,
  relocateCheck,
  staleExtensionWarnings,
  watchImports,
} from './checks.ts';
export { diffWorktree } from './diff.ts';
export { mergeWorktree, withMergeLock } from './merge/index.ts';
export { commitSetup, createWorktree } from './prepare/create.ts';
export { copyDependencies } from './prepare/dependencies.ts';
export type { Snapshot } from './records.ts';
export { exportChanges, importChanges } from './transfer.ts';
export { discardWorktreeOfTry, sourceOfFirstTry } from './tries.ts';
