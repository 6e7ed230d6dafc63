// FORWARD
export * from './patches.ts';
