// FORWARD
export * from './dead-runners.ts';
