// FORWARD
export * from './health.ts';
