// FORWARD
export * from '../api/failures.ts';
