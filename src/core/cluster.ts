// FORWARD
export * from './cluster/types.ts';
