// FORWARD
export * from './runner-health.ts';
