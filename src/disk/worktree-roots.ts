// FORWARD
export * from '../processes/worktree-roots.ts';
