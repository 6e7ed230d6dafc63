// FORWARD
export * from './write-queue.ts';
