// FORWARD
export * from './tasks.ts';
