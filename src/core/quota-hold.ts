// FORWARD
export * from './scheduling.ts';
