// FORWARD
export * from './submit.ts';
