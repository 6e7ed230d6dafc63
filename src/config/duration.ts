// FORWARD
export * from '../core/duration.ts';
